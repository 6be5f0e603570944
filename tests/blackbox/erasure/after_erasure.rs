//! A session that goes on after it was erased keeps its new turns, and none of the old.

use serde_json::json;

use crate::support::*;

fn purge(admin: &Device) {
    admin.set_policy(json!({ "path_rules": ["deny /gone"] }));
    admin.run(&["admin", "policy", "purge", "--yes"]).exits(0);
    admin.set_policy(json!({}));
}

#[test]
fn turns_after_retention_are_kept() {
    let (mut server, ana, bo) = team_of_two();
    let mut session = Claude::new("old");
    session.day = "2001-01-01";
    bo.write(&session.path(), session.user(MARKER));
    bo.sync();
    let old_address = bo.hit(MARKER)["address"].as_str().unwrap().to_owned();
    ana.set_policy(json!({ "retention_days": 30 }));
    server.restart(&[]);
    eventually("it was erased", || server.sql("select count(*) from chunks") == "0");

    session.is_now = true;
    let new = session.user("a new turn");
    bo.append(&session.path(), &new);
    assert!(bo.run(&["sync", "--wait"]).text().contains("All of it is searchable"));
    assert_eq!(ana.grep(&["."]), ["a new turn"]);
    assert_eq!(bo.raw("old"), new.as_bytes());
    bo.run(&["read", &old_address]).fails_with("no session");
    assert_eq!(bo.sync()["bytes"], 0);
    assert_eq!(bo.json(&["status"])["files"]["waiting"], 0);
}

#[test]
fn no_copy_or_rewrite_brings_back_what_was_purged() {
    let (server, ana, bo) = team_of_two();
    let mut session = Claude::new("s1");
    let old = session.user(MARKER) + &session.say(&noise(1, 100_000)) + &session.say(MARKER);
    let output = ".claude/projects/-gone-shop/s1/tool-results/out.txt";
    let subagent = |id: &str| format!(".claude/projects/-gone-shop/s1/subagents/agent-{id}.jsonl");
    bo.write(&session.path(), &old);
    bo.write(output, MARKER);
    let mut codex = Codex::new(1);
    bo.write(&codex.path(), codex.start() + &codex.user(MARKER));
    bo.sync();
    purge(&ana);

    let login = server.login("acme", "bo@acme.test");
    let token =
        server.call("POST", "/v1/devices", Some(&login), json!({})).body["enroll_token"].clone();
    let second = Device::enrolled(token.as_str().unwrap(), "second");
    second.write(&session.path(), &old);
    second.write(output, MARKER);
    second.write(&subagent("late"), Claude::new("late").user(MARKER));
    let said = second.run(&["sync", "--wait"]).text();
    assert!(said.contains("discarded") && !said.contains("All of it"), "{said}");
    assert_eq!(second.json(&["status"])["files"]["discarded"], 3);
    assert_eq!(bo.sees(), [""; 0]);

    session.day = "2026-04-01";
    second.write(&subagent("new"), session.user("from a new subagent"));
    second.sync();
    second.append(&session.path(), session.user("from the second device"));
    second.sync();
    bo.write(
        &session.path(),
        format!(
            "{{\"type\":\"summary\",\"summary\":\"{MARKER}\"}}\n{old}{}",
            session.user("from a rewrite")
        ),
    );
    let compacted = codex.record(
        "compacted",
        json!({ "replacement_history": [{ "type": "message", "content": MARKER }] }),
    );
    bo.append(&codex.path(), compacted + &codex.user("from codex"));
    assert_eq!(bo.sync()["discarded"], 2);
    bo.append(&session.path(), session.user("from further on"));
    server.run(&["reparse"]).exits(0);
    assert_eq!(bo.sync()["discarded"], 0);

    let mut kept = ana.grep(&["."]);
    kept.sort();
    assert_eq!(
        kept,
        [
            "from a new subagent",
            "from a rewrite",
            "from codex",
            "from further on",
            "from the second device"
        ]
    );
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert!(bo.json(&["export", "s1", "--format", "raw", "--output", "exported"]).is_object());
}

#[test]
fn what_a_removed_rule_withdrew_is_shipped_again() {
    let (_server, ana, bo) = team_of_two();
    let mut session = bo.prompts("s1", &["first"]);
    bo.prompts("idle", &["idle"]);
    bo.sync();
    let _daemon = bo.daemon();
    bo.run(&["policy", "add", "deny /gone", "--yes"]).exits(0);
    bo.append(&session.path(), session.user("second"));
    assert_eq!(bo.sync()["withheld"], 2);
    assert_eq!(ana.sees(), [""; 0]);
    bo.write(".config/rookery/rules", "");
    eventually("the daemon shipped all of it", || ana.grep(&["."]).len() == 3);
    assert_eq!(bo.raw("s1"), std::fs::read(bo.path(session.path())).unwrap());
}

#[test]
fn the_turns_of_a_deleted_session_are_reported_as_discarded() {
    let (_server, bo) = team();
    let mut session = bo.prompts("s1", &["first"]);
    bo.sync();
    bo.run(&["delete", "s1", "--yes"]).exits(0);
    bo.append(&session.path(), session.user("second"));
    let said = bo.run(&["sync", "--wait"]).text();
    assert!(said.contains("deleted session") && !said.contains("All of it"), "{said}");
    assert!(bo.run(&["status"]).text().contains("discarded    1"));
    assert_eq!(bo.sees(), [""; 0]);
}

#[test]
fn a_restore_keeps_the_erased_turns_out_and_the_new_ones_in() {
    let (mut server, ana, bo) = team_of_two();
    let mut session = bo.prompts("s1", &[MARKER]);
    bo.sync();
    let backup = bo.folder("backup");
    server.run(&["backup", &backup]).exits(0);
    bo.append(&session.path(), session.user(MARKER));
    bo.sync();
    purge(&ana);
    bo.append(&session.path(), session.user("a new turn"));
    server.stop();

    let mut restored = in_place_of(&server);
    restored.run(&["restore", &backup, "--erasures-from", &store_of(&server)]).exits(0);
    restored.up(&[]);
    bo.sync();
    assert_eq!(bo.grep(&["--no-fold", "."]), ["a new turn"]);
}

#[test]
fn a_repeated_title_or_a_later_withdrawal_brings_nothing_erased_back() {
    let (server, ana, bo) = team_of_two();
    let mut session = bo.prompts("s1", &[MARKER]);
    bo.sync();
    purge(&ana);
    let repeated = format!(
        "{}\n{}\n",
        json!({ "type": "ai-title", "aiTitle": MARKER }),
        json!({ "type": "last-prompt", "lastPrompt": MARKER })
    );
    bo.append(&session.path(), session.user("a new turn") + &repeated);
    bo.sync();
    bo.run(&["policy", "add", "deny /gone", "--yes"]).exits(0);
    bo.run(&["policy", "remove", "deny /gone"]).exits(0);
    bo.sync();
    assert_eq!(ana.grep(&["."]), ["a new turn"]);
    assert_eq!(places_with_marker(&server), [""; 0]);
}
