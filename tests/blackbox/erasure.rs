//! Erasure is real, and lasts.

use std::fs;

use crate::support::*;

pub const MARKER: &str = "zyxmarkerqwv";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Whether the marker is in these bytes, or in any zstd frame among them.
fn holds_marker(bytes: &[u8]) -> bool {
    let frames =
        (0..bytes.len()).filter(|at| bytes[*at..].starts_with(ZSTD_MAGIC)).filter_map(|at| {
            let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[at..]).ok()?;
            zstd::decode_all(&bytes[at..at + length]).ok()
        });
    frames.chain([bytes.to_vec()]).any(|plain| String::from_utf8_lossy(&plain).contains(MARKER))
}

/// The tables and the folders of the data folder that hold it.
pub fn places_with_marker(server: &Server) -> Vec<String> {
    let tables =
        server.sql("select tablename from pg_tables where schemaname = 'public' order by 1");
    let in_table = |table: &&str| {
        let rows = server.sql(&format!("select t::text from {table} t"));
        let hex = |text: &str| {
            (0..text.len() / 2)
                .map_while(|at| u8::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok())
                .collect::<Vec<u8>>()
        };
        rows.contains(MARKER) || rows.split("\\x").any(|value| holds_marker(&hex(value)))
    };
    let in_folder = |folder: &&str| {
        if let Some(bucket) = server.bucket.as_ref().filter(|_| *folder == "objects") {
            return bucket.contents().iter().any(|object| holds_marker(object));
        }
        let files = run(command("find", &server.data()).args([folder, "-type", "f"]), "").stdout;
        String::from_utf8_lossy(&files)
            .lines()
            .any(|file| holds_marker(&fs::read(server.data().join(file)).unwrap_or_default()))
    };
    tables
        .lines()
        .filter(in_table)
        .chain(["objects", "index"].into_iter().filter(in_folder))
        .map(Into::into)
        .collect()
}

#[test]
fn erased_text_is_in_no_table_object_or_index_file_and_stays_out() {
    let (server, laptop) = team();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    let mut session = Claude::new("doomed");
    (session.cwd, session.branch) = (format!("/gone/{MARKER}"), MARKER);
    let folder = format!(".claude/projects/{MARKER}");
    let first = session.user(&format!("a long prompt on {MARKER}"));
    let path = format!("{folder}/doomed.jsonl");
    laptop.prompts("kept", &["innocent"]);
    laptop.write(&path, first.clone() + &session.user(&noise(1, 100_000)));
    laptop.write(
        &format!("{folder}/doomed/subagents/agent-kid.jsonl"),
        Claude::new("kid").user(MARKER),
    );
    laptop.write(&format!("{folder}/doomed/tool-results/out.txt"), MARKER);
    laptop.sync();
    laptop.write(
        &path,
        first.clone()
            + &session.tool(MARKER, serde_json::json!({ "x": MARKER }), MARKER)
            + &session.say(MARKER),
    );
    laptop.sync();
    assert!(!laptop.grep(&[MARKER]).is_empty());
    let before = places_with_marker(&server);
    assert!(
        ["sessions", "blocks", "chunks", "objects", "index"]
            .iter()
            .all(|it| before.iter().any(|place| place == it)),
        "{before:?}"
    );

    laptop.run(&["delete", "doomed"]).fails_with("--yes");
    let erasure = laptop.json(&["delete", "doomed", "--yes"]);
    assert_eq!(
        (erasure["session_count"].as_u64(), erasure["state"].as_str()),
        (Some(2), Some("done"))
    );
    assert_eq!(laptop.json(&["erasure", erasure["id"].as_str().unwrap()]), erasure);
    assert_eq!(places_with_marker(&server), [""; 0]);

    laptop.append(&path, session.user(MARKER));
    desktop.write(&path, first);
    desktop.write(
        &format!("{folder}/doomed/subagents/agent-late.jsonl"),
        Claude::new("late").user(MARKER),
    );
    for device in [&laptop, &desktop] {
        device.hook("claude", "UserPromptSubmit", "doomed");
        assert_ne!(device.sync()["bytes"], 0);
        assert_eq!(device.sync()["bytes"], 0);
    }
    server.run(&["reparse"]).exits(0);
    laptop.sync();
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert_eq!(laptop.sees(), ["kept"]);
    laptop.run(&["raw", "doomed"]).fails_with("no session");
}

#[test]
fn an_admin_can_delete_a_private_session_but_not_read_it() {
    let (_server, ana, bo) = team_of_two();
    bo.prompts("diary", &["private"]);
    bo.prompts("open", &["shared"]);
    bo.sync();
    bo.run(&["visibility", "diary", "owner"]).exits(0);
    ana.run(&["read", "diary"]).fails_with("no session");
    ana.run(&["delete", "open", "--yes"]).fails_with("someone else's");
    ana.run(&["delete", "dia", "--admin", "--yes"]).fails_with("whole id");
    ana.run(&["delete", "diary", "--admin", "--yes"]).exits(0);
    assert_eq!(bo.sees(), ["open"]);
}
