//! Erasure is real, and lasts.

use crate::support::*;

#[test]
fn erased_text_is_in_no_table_object_or_index_file_and_stays_out() {
    let (server, laptop) = team();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    let mut session = Claude::new("doomed");
    session.cwd = format!("/gone/{MARKER}");
    session.branch = MARKER;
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
            .all(|expected| before.iter().any(|place| place == expected)),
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
