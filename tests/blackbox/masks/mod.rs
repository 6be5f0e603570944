//! Masking what is already stored.

mod admins;
mod preview;
mod stored;

use serde_json::json;

use crate::flow::agent::{Agent, plan};
use crate::support::*;

fn texts(device: &Device, session: &str) -> Vec<String> {
    column(&device.json(&["read", session])["messages"], "text")
}

#[track_caller]
fn assert_valid_json(bytes: &[u8]) {
    for line in std::str::from_utf8(bytes).unwrap().lines() {
        serde_json::from_str::<serde_json::Value>(line).unwrap();
    }
}

#[test]
fn masked_lines_are_gone_from_everything_and_stay_gone() {
    let (server, laptop) = team();
    let mut claude = Claude::new("talk");
    let mut codex = Codex::new(1);
    let prompt = format!("first line\n  the \"{MARKER}\" is é\nlast line");
    let flattened = json!({ "lastPrompt": prompt.replace('\n', " ") });
    let file =
        claude.user(&prompt) + &claude.record("last-prompt", flattened) + &claude.say("last line");
    laptop.write(&claude.path(), &file);
    let rollout = codex.start()
        + &codex.user(&format!("use {MARKER}"))
        + &codex.shell(&format!("echo \"{MARKER}\""), 0, "ok");
    laptop.write(&codex.path(), &rollout);
    laptop.sync();

    laptop.run(&["redact", "talk/1:2"]).fails_with("--yes");
    laptop.run(&["redact", "talk", "--yes"]).fails_with("names no message");
    laptop.run(&["redact", "talk/1:9", "--yes"]).fails_with("no text on those lines");
    for hit in laptop.json(&["grep", MARKER, "--no-fold"])["hits"].as_array().unwrap() {
        let done = laptop.json(&["redact", hit["address"].as_str().unwrap(), "--yes"]);
        assert_eq!((&done["state"], &done["readers"]), (&json!("done"), &json!(null)));
        assert_eq!(laptop.json(&["redaction", done["id"].as_str().unwrap()]), done);
    }
    let masked = texts(&laptop, "talk");
    assert_eq!(masked, ["first line\n  [REDACTED:line]***********\nlast line", "last line"]);
    assert_eq!(texts(&laptop, &codex.id).len(), 3);
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert_eq!(laptop.raw("talk").len(), file.len());
    assert_valid_json(&laptop.raw(&codex.id));

    laptop.write(&claude.path(), claude.user("now comes first") + &file);
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    desktop.write(&codex.path(), &rollout);
    desktop.sync();
    server.run(&["reparse"]).exits(0);
    laptop.sync();
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert_eq!(laptop.json(&["read", "talk/1", "-B0", "-A0"])["messages"][0]["text"], masked[0]);
}

#[test]
fn a_whole_call_and_a_spilled_output_can_be_masked() {
    let (server, laptop) = team();
    let mut claude = Claude::new("talk");
    let edit = json!({ "file_path": "/gone/a.rs", "old_string": "a", "new_string": format!("{MARKER}\n}}") });
    let output = format!("{MARKER} opens it\nmiddle\n{MARKER} ends it\n");
    let preview = format!(
        "<persisted-output>\nOutput too large (50KB). Full output saved to: /x/tool-results/out.txt\n\nPreview (first 2KB):\n{MARKER} opens it\n</persisted-output>"
    );
    laptop
        .write(&claude.path(), claude.tool("Edit", edit, "done") + &claude.shell("make", &preview));
    laptop.write(".claude/projects/-gone-shop/talk/tool-results/out.txt", &output);
    laptop.sync();
    assert_eq!(texts(&laptop, "talk")[3], output);
    for address in ["talk/1", "talk/4:1", "talk/4:3-"] {
        laptop.run(&["redact", address, "--yes"]).exits(0);
    }
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert_eq!(texts(&laptop, "talk")[1..3], ["done", "make"]);
    assert_eq!(laptop.grep(&["middle"]), ["middle"]);
}

#[test]
fn every_copy_means_ones_own_or_for_an_admin_anyones() {
    let (_server, ana, bo) = team_of_two();
    let line = format!("the code for the door of the server room is {MARKER}");
    ana.prompts("hers", &[&line]);
    ana.sync();
    bo.prompts("one", &[&line]);
    bo.prompts("two", &[&format!("before\n{line}\nafter"), &format!("not a copy: {line}")]);
    bo.sync();
    bo.run(&["redact", "hers/1", "--yes"]).fails_with("someone else's");
    let done = bo.json(&["redact", "one/1", "--all-copies", "--yes"]);
    assert_eq!((done["masks"].as_u64(), done["sessions"].as_array().unwrap().len()), (Some(2), 2));
    bo.prompts("fork", &[&line]);
    bo.sync();
    let holders = || column(&ana.json(&["grep", MARKER, "--no-fold"])["hits"], "session_id");
    assert_eq!(holders(), ["two", "hers"]);
    ana.run(&["redact", "two/2", "--admin", "--yes"]).exits(0);
    assert_eq!(holders(), ["hers"]);
}

#[test]
fn a_leaked_value_is_masked_everywhere_and_its_readers_are_named() {
    let (server, ana, bo) = team_of_two();
    let cy = server.member("acme", "cy@acme.test", MARKER);
    let secret = format!("{MARKER}\"é/");
    let mut claude = Claude::new("private");
    let title = claude.record("custom-title", json!({ "customTitle": secret }));
    bo.write(
        &claude.path(),
        claude.user(&format!("try {secret}")) + &title + &claude.user(&noise(1, 100_000)),
    );
    bo.write(".claude/projects/-gone-shop/private/tool-results/out.txt", &secret);
    let mut codex = Codex::new(1);
    bo.write(&codex.path(), codex.start() + &codex.shell(&format!("login {secret}"), 0, "ok"));
    bo.works_in("elsewhere", &format!("/gone/{MARKER}"));
    bo.prompts("clean", &["nothing here"]);
    bo.sync();
    bo.run(&["visibility", "private", "owner"]).exits(0);
    cy.run(&["read", &codex.id]).exits(0);
    ana.run(&["read", "clean"]).exits(0);

    bo.pipe(&["redact", "--value-stdin", "--yes"], &secret).fails_with("login");
    ana.pipe(&["redact", "--value-stdin", "--yes"], "timestamp").fails_with("too ordinary");
    let done =
        ana.pipe(&["--json", "redact", "--value-stdin", "--yes"], &format!("{secret}\r\n")).json();
    // Three more were in the private session.
    assert_eq!((done["masks"].as_u64(), done["sessions"].as_array().unwrap().len()), (Some(1), 1));
    assert_eq!(column(&done["readers"], "user"), ["cy@acme.test"]);
    assert_eq!(bo.grep(&["^login"]).len(), 1);
    assert_valid_json(&bo.raw(&codex.id));

    ana.pipe(&["redact", "--value-stdin", "--yes"], MARKER).exits(0);
    assert_eq!(places_with_marker(&server), [""; 0]);
    bo.append(&claude.path(), claude.user(MARKER));
    cy.works_in("later", &format!("/gone/{MARKER}"));
    for device in [&bo, &cy] {
        device.sync();
    }
    let policy = json!({ "redaction_patterns": [MARKER] }).to_string();
    ana.pipe(&["admin", "policy", "set", "-"], &policy).fails_with("take it out");
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert!(!server.log().contains(MARKER));
}

#[test]
fn a_value_is_masked_in_rows_that_are_rewritten_at_the_same_moment() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.repository("shop");
    let mut plan = plan();
    plan["goal"] = format!("Sell {MARKER}").into();
    Agent::start(&laptop, "planner", "shop").does("plan_save", plan);
    laptop.run(&["send", "planner", MARKER]).exits(0);

    // As a flow's call does, each of these stores a changed text that still has the value.
    let rewrites = [
        "update flows set document = replace(document, 'Two steps', 'Few steps')",
        "update mail set body = body || ' again'",
    ]
    .map(|sql| OpenTransaction::after(&server, sql));
    laptop.pipe(&["redact", "--value-stdin", "--yes", "--no-wait"], MARKER).exits(0);
    for rewrite in rewrites {
        rewrite.await_waiter();
        rewrite.commit();
    }
    eventually("it had finished", || server.sql("select state from redactions") == "index");
    assert_eq!(places_with_marker(&server), [""; 0]);
}

#[test]
fn a_new_pattern_binds_uploads_and_can_be_applied_to_what_is_stored() {
    let (_server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.prompts("old", &["acme-1234 acme-0000"]);
    laptop.sync();
    let bad = json!({ "redaction_patterns": ["(", "[a-z]+"] }).to_string();
    laptop
        .pipe(&["admin", "policy", "set", "-"], &bad)
        .fails_with("redaction_patterns[1]: it would mask ordinary");
    laptop.set_policy(json!({ "redaction_patterns": [r"acme-\d+"], "redaction_allowlist": ["acme-0+", "hunter2again"] }));
    laptop.prompts("new", &["acme-5678 DB_PASSWORD=hunter2again"]);
    laptop.sync();
    assert_eq!(texts(&laptop, "new"), ["********* DB_PASSWORD=hunter2again"]);
    assert_eq!(texts(&laptop, "old"), ["acme-1234 acme-0000"]);
    assert_eq!(laptop.json(&["redact", "--patterns", "--yes"])["masks"], 1);
    assert_eq!(laptop.grep(&["acme-"]), ["********* acme-0000"]);
}

#[test]
fn a_calls_arguments_go_from_its_mirrors_and_similar_lines_stay() {
    let (server, laptop) = team();
    let mut claude = Claude::new("talk");
    let result = json!({ "type": "tool_result", "tool_use_id": "w", "content": "written" });
    let mirror = json!({ "originalFile": format!("more before\n{MARKER}\n"), "lines": [format!("+{MARKER}")] });
    let alike = |end: &str| json!({ "type": "text", "text": format!("{} {end}", "the same long opening ".repeat(3)) });
    let file = claude.reply(&[json!({ "type": "tool_use", "id": "w", "name": "Form", "input": { "name": MARKER, "pin": 48_291_734 } })])
        + &claude.record("user", json!({ "message": { "role": "user", "content": [result] }, "toolUseResult": mirror }))
        + &claude.record("user", json!({ "message": { "role": "user", "content": [alike("one"), alike("two")] } }));
    laptop.write(&claude.path(), file);
    laptop.sync();
    laptop.run(&["redact", "talk/1", "--yes"]).exits(0);
    laptop.run(&["redact", laptop.hit("one$")["address"].as_str().unwrap(), "--yes"]).exits(0);
    assert_eq!(places_with_marker(&server), [""; 0]);
    assert_eq!(laptop.grep(&["48291734|one$"]), [""; 0]);
    assert_eq!(laptop.grep(&["two$|written"]).len(), 2);
    assert_valid_json(&laptop.raw("talk"));
}

#[test]
fn a_value_leaves_the_index_of_a_subagent_that_showed_its_parents_file() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    laptop.prompts("top", &["go"]);
    laptop.write(
        ".claude/projects/-gone-shop/top/tool-results/out.txt",
        format!("start\n{MARKER}\n"),
    );
    laptop.sync();
    let preview = "<persisted-output>\nOutput too large (50KB). Full output saved to: /x/top/tool-results/out.txt\n\nPreview (first 2KB):\nstart\n</persisted-output>";
    let kid = Claude::new("kid").tool("Bash", json!({ "command": "env" }), preview);
    laptop.write(".claude/projects/-gone-shop/top/subagents/agent-kid.jsonl", kid);
    // This one keeps the subagent's segment from being dropped whole.
    laptop.prompts("other", &["kept"]);
    laptop.sync();
    assert_eq!(laptop.hit(MARKER)["session_id"], "kid");
    laptop.pipe(&["redact", "--value-stdin", "--yes"], MARKER).exits(0);
    assert_eq!(places_with_marker(&server), [""; 0]);
}
