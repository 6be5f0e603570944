//! Appends, rewrites, lost state and killed processes.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn only_what_is_new_is_shipped() {
    let (_server, laptop) = team();
    let mut session = laptop.prompts("s1", &["first"]);
    assert_eq!(laptop.json(&["status"])["files"]["waiting"], 1);
    assert_eq!(laptop.sync()["uploaded"], 1);
    assert_eq!(laptop.sync()["uploaded"], 0);
    let address = laptop.hit("first")["address"].clone();

    let more = session.say("second");
    laptop.append(&session.path(), &more);
    assert_eq!(laptop.sync()["bytes"], more.len());
    assert_eq!(laptop.grep(&["first|second"]), ["second", "first"]);
    assert_eq!(laptop.hit("first")["address"], address);
    assert_eq!(laptop.raw("s1"), fs::read(laptop.path(session.path())).unwrap());
    let stages = json!({ "found": 1, "empty": 0, "withheld": 0, "waiting": 0, "uploaded": 1, "parsed": 1, "quarantined": 0, "searchable": 1, "hidden": 0, "erased": 0, "discarded": 0 });
    assert_eq!(laptop.json(&["status"])["files"], stages);
}

#[test]
fn a_half_written_line_waits_until_it_is_whole_or_still() {
    let (_server, laptop) = team();
    let mut session = Claude::new("s1");
    let first = session.user("one");
    let second = session.user("two");
    let third = session.user("three");
    laptop.write(&session.path(), first.clone() + &second[..40]);
    assert_eq!(laptop.sync()["unfinished"], 1);
    assert_eq!(laptop.raw("s1"), first.as_bytes());

    laptop.append(&session.path(), second[40..].trim_end());
    laptop.sync();
    assert_eq!(laptop.grep(&["two"]), ["two"]);

    laptop.append(&session.path(), format!("\n{}", &third[..40]));
    age(&laptop.path(session.path()));
    laptop.sync();
    assert_eq!(laptop.raw("s1"), [&first, &second, &third[..40]].concat().as_bytes());
    assert_eq!(
        laptop.json(&["diagnostics"])["sources"][0]["problems"][0]["code"],
        "unfinished_line"
    );

    laptop.append(&session.path(), &third[40..]);
    laptop.sync();
    assert_eq!(laptop.grep(&["."]), ["three", "two", "one"]);
    assert_eq!(laptop.json(&["diagnostics"])["sources"], json!([]));
}

#[test]
fn a_rewritten_truncated_or_deleted_file_loses_nothing() {
    let (_server, laptop) = team();
    let mut session = Claude::new("s1");
    let [dropped, kept, added] = ["dropped", "kept", "added"].map(|text| session.user(text));
    laptop.write(&session.path(), dropped.clone() + &kept);
    laptop.sync();
    let address = laptop.hit("kept")["address"].clone();
    let superseded = || column(&laptop.json(&["read", "s1"])["messages"], "superseded");

    laptop.write(&session.path(), kept.clone() + &added);
    laptop.sync();
    assert_eq!(laptop.grep(&[".", "--no-fold"]), ["added", "kept", "dropped"]);
    assert_eq!(superseded(), ["true", "false", "false"]);
    assert_eq!(laptop.hit("kept")["address"], address);
    assert_eq!(laptop.raw("s1"), (kept.clone() + &added).as_bytes());
    assert_eq!(laptop.run(&["raw", "s1", "--generation", "1"]).text(), dropped + &kept);

    laptop.write(&session.path(), "");
    laptop.sync();
    assert_eq!(superseded(), ["true", "true", "true"]);

    fs::remove_file(laptop.path(session.path())).unwrap();
    laptop.sync();
    assert_eq!(laptop.grep(&["."]).len(), 3);
}

#[test]
fn an_edit_in_the_middle_is_noticed_behind_an_append() {
    let (_server, laptop) = team();
    let mut session = laptop.prompts("s1", &[&noise(1, 100_000), "colour", &noise(2, 100_000)]);
    laptop.sync();
    let edited =
        fs::read_to_string(laptop.path(session.path())).unwrap().replace("colour", "COLOUR")
            + &session.user("more");
    laptop.write(&session.path(), &edited);
    laptop.sync();
    assert_eq!(laptop.raw("s1"), edited.as_bytes());
    let hits = &laptop.json(&["grep", "^colour$"])["hits"];
    assert_eq!(
        [column(hits, "text"), column(hits, "superseded")],
        [["colour", "COLOUR"], ["true", "false"]]
    );
}

#[test]
fn other_words_under_an_old_key_never_take_its_address() {
    let (server, laptop) = team();
    let line =
        |text: &str| format!("{}\n", json!({ "type": "user", "message": { "content": text } }));
    let mut session = Claude::new("s1");
    let reused = session.user("early");
    let filler: String = (0..70).map(|_| session.user("filler")).collect();
    let tail = reused.clone() + &filler + &reused.replace("early", "late");
    laptop.write(&session.path(), ["one", "two"].map(line).concat() + &tail);
    laptop.sync();
    let addresses =
        || ["^one", "^two", "early", "late"].map(|text| laptop.hit(text)["address"].clone());
    let before = addresses();
    laptop.write(&session.path(), ["two", "three"].map(line).concat() + &tail);
    laptop.sync();
    for (address, text) in before.iter().zip(["one", "two", "early", "late"]) {
        assert_eq!(
            laptop.json(&["read", address.as_str().unwrap(), "-C", "0"])["messages"][0]["text"],
            text
        );
    }
    let rewritten = addresses();
    server.run(&["reparse"]).exits(0);
    laptop.sync();
    assert_eq!(addresses(), rewritten);
}

#[test]
fn lost_or_damaged_state_ships_nothing_twice() {
    let (server, laptop) = team();
    let mut session = laptop.prompts("s1", &["first"]);
    laptop.sync();
    fs::remove_dir_all(laptop.path(".local/state")).unwrap();
    assert_eq!(laptop.sync()["bytes"], 0);

    let state = fs::read_dir(laptop.path(".local/state/rookery")).unwrap().next().unwrap().unwrap();
    fs::write(state.path().join("ledger.db"), noise(1, 9000)).unwrap();
    let more = session.user("second");
    laptop.append(&session.path(), &more);
    assert_eq!(laptop.sync()["bytes"], more.len());
    assert_eq!(server.sql("select generation from sources"), "1");
}

#[test]
fn what_the_server_lacks_is_sent_again() {
    let (server, laptop) = team();
    laptop.prompts("s1", &["needle"]);
    laptop.sync();
    server.sql("delete from sessions");
    assert_eq!(laptop.sync()["uploaded"], 1);
    assert_eq!(laptop.grep(&["needle", "--no-fold"]), ["needle"]);
}

#[test]
fn one_session_on_two_devices_is_one_session() {
    let (server, laptop) = team();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    laptop.prompts("s1", &["begun"]);
    desktop.prompts("s1", &["begun", "carried on"]);
    laptop.sync();
    desktop.sync();
    assert_eq!(column(&desktop.json(&["sessions"])["sessions"], "messages"), ["2"]);
    assert_eq!(desktop.grep(&[".", "--no-fold", "--device", "desktop"]), ["carried on", "begun"]);
}

#[test]
fn either_process_may_be_killed_mid_upload() {
    let (mut server, laptop) = team();
    // Bookkeeping: much to ship, and little to index.
    let filler =
        format!("{}\n", json!({ "type": "file-history-snapshot", "snapshot": noise(1, 50_000) }))
            .repeat(40);
    let sessions: Vec<Claude> =
        (0..40).map(|n| laptop.prompts(&format!("s{n}"), &[&format!("needle {n}")])).collect();
    sessions.iter().for_each(|session| laptop.append(&session.path(), &filler));
    let stored =
        |server: &Server| server.sql("select count(*) from sources").parse::<usize>().unwrap();
    let start_sync = || {
        Running(
            laptop.command(&["sync"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        )
    };

    let mut sync = start_sync();
    eventually("a first source was stored", || stored(&server) > 0);
    sync.end_with(Signal::KILL);
    let before = stored(&server);
    let sync = start_sync();
    eventually("more were stored", || stored(&server) > before || before == sessions.len());
    server.kill();
    drop(sync);

    server.up(&[]);
    assert_eq!(laptop.sync()["quarantined"], 0);
    assert_eq!(laptop.grep(&["^needle", "--no-fold", "--limit", "500"]).len(), sessions.len());
    assert_eq!(server.sql("select max(generation) from sources"), "1");
    for session in sessions {
        assert!(laptop.raw(&session.id) == fs::read(laptop.path(session.path())).unwrap());
    }
}

#[test]
fn the_harnesses_own_folder_settings_are_honoured() {
    let (_server, laptop) = team();
    laptop.prompts("ignored", &["needle in the default folder"]);
    laptop.write("my claude/projects/p/s1.jsonl", Claude::new("s1").user("needle one"));
    let mut codex = Codex::new(1);
    laptop.write(
        &format!("códex/sessions/{}", codex.file()),
        codex.start() + &codex.user("needle two"),
    );
    let mut sync = laptop.command(&["sync", "--wait"]);
    run(sync.env("CLAUDE_CONFIG_DIR", laptop.path("my claude")).env("CODEX_HOME", "~/códex"), "")
        .exits(0);
    assert_eq!(laptop.grep(&["needle"]), ["needle two", "needle one"]);
}

#[test]
fn a_broken_setup_is_an_error_and_never_an_empty_answer() {
    let (mut server, laptop) = team();
    server.stop();
    for command in [&["sync"][..], &["grep", "x"], &["search", "x"], &["sessions"], &["raw", "s"]] {
        laptop.run(command).fails_with(&format!("cannot reach the server at {}", server.url));
        Device::new().run(command).fails_with("not enrolled");
    }
    let status = laptop.run(&["status"]).exits(1);
    assert!(status.stderr.contains("cannot reach the server"));
    assert!(String::from_utf8_lossy(&status.stdout).contains("searchable   unknown"));
    Device::new().run(&["status"]).fails_with("not enrolled");
    let problem: serde_json::Value =
        serde_json::from_str(&laptop.run(&["grep", "x", "--json"]).exits(1).stderr).unwrap();
    assert_eq!(problem["code"], "unreachable");

    laptop.write(".config/rookery/enrollment.json", "{\n\"url\": ");
    let error = laptop.run(&["grep", "x"]).fails_with("enrollment.json is broken");
    assert!(error.contains("line 2"), "{error}");
}
