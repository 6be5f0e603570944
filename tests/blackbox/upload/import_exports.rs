//! Importing what Rookery, opencode and Amp export.

use std::fs;

use serde_json::{Value, json};

use super::import::{import, import_with_status};
use crate::support::*;

/// A session with a failed command, an edit and a subagent. Returns it for going on with.
fn work(device: &Device) -> Claude {
    let mut session = Claude::new("top");
    let edit = json!({ "file_path": "/gone/shop/cart.rs", "old_string": "a", "new_string": "b" });
    let mut lines = session.user("Mend the cart") + &session.tool("Edit", edit, "edited");
    lines += &session.tool("Read", json!({ "file_path": "/gone/hr/pay.csv" }), "wages");
    lines += &session.shell("git commit -m Mend", "[main 1a2b3c4] Mend");
    let call =
        json!({ "type": "tool_use", "id": "f", "name": "Bash", "input": { "command": "make" } });
    let failure = json!({ "type": "tool_result", "tool_use_id": "f", "is_error": true, "content": "Exit code 2\nno" });
    lines += &session.reply(&[call]);
    lines +=
        &session.record("user", json!({ "message": { "role": "user", "content": [failure] } }));
    device.write(&session.path(), lines + &session.say("It is mended."));
    let mut subagent = Claude::new("kid");
    let lines = subagent.user("Look around") + &subagent.say("Nothing here.");
    device.write(".claude/projects/-gone-shop/top/subagents/agent-kid.jsonl", lines);
    session
}

/// Everything about a session but its names on one server.
fn content(device: &Device, id: &str) -> Value {
    let mut reading = device.json(&["read", id, "--limit", "100"]);
    let address = reading["session"]["address"].as_str().unwrap().to_owned();
    let session = reading["session"].as_object_mut().unwrap();
    session["subagents"] = session["subagents"].as_array().unwrap().len().into();
    session["parent_address"] = session["parent_address"].is_string().into();
    for name in ["user", "device", "imported"] {
        session.remove(name);
    }
    serde_json::from_str(&reading.to_string().replace(&address, "SESSION")).unwrap()
}

fn export_to(from: &Device, to: &Device, folder: &str) {
    from.json(&["export", "top", "--output", to.path(folder).to_str().unwrap()]);
}

#[test]
fn a_json_export_comes_back_as_the_same_sessions_and_only_once() {
    let (server, ana) = team();
    let mut session = work(&ana);
    ana.sync();
    let elsewhere = server.org("globex");
    export_to(&ana, &elsewhere, "early");
    let is_the_same = || {
        assert_eq!(elsewhere.sees(), ["kid", "top"]);
        assert_eq!(
            ["top", "kid"].map(|id| content(&elsewhere, id)),
            ["top", "kid"].map(|id| content(&ana, id))
        );
    };
    assert_eq!(import(&elsewhere, &[], "early")["taken"].as_array().unwrap().len(), 2);
    is_the_same();
    assert_eq!(import(&elsewhere, &[], "early")["taken"], json!([]));

    ana.append(&session.path(), session.user("And the till") + &session.say("That too."));
    ana.sync();
    export_to(&ana, &elsewhere, "late");
    import(&elsewhere, &[], "late");
    is_the_same();

    // The harness's own files arrive, at first without the last turn.
    let address = elsewhere.hit("And the till")["address"].clone();
    work(&elsewhere);
    elsewhere.sync();
    is_the_same();
    ana.append(&session.path(), session.user("Thanks") + &session.say("Welcome."));
    ana.sync();
    elsewhere.write(&session.path(), fs::read(ana.path(session.path())).unwrap());
    elsewhere.sync();
    is_the_same();
    assert_eq!(elsewhere.hit("And the till")["address"], address);
    assert_eq!(elsewhere.raw("top"), ana.raw("top"));
    assert_eq!(elsewhere.run(&["export", "top", "--format", "raw"]).stdout, ana.raw("top"));
}

#[test]
fn an_export_keeps_its_cost_and_states_no_remote_that_was_not_recorded() {
    let (server, ana) = team();
    let ana = ana.logged_in();
    let mut session = Claude::new("top");
    let usage = json!({ "output_tokens": 10_000, "speed": "fast", "cache_creation_input_tokens": 100_000,
        "cache_creation": { "ephemeral_1h_input_tokens": 100_000 } });
    let message = json!({ "id": "m1", "role": "assistant", "model": "claude-opus-4-6", "usage": usage,
        "content": [{ "type": "text", "text": "Done." }] });
    let lines = session.user("Go") + &session.record("assistant", json!({ "message": message }));
    ana.write(&session.path(), lines);
    ana.sync();
    ana.run(&["admin", "repo-aliases", "add", "/gone/shop", "github.com/acme/shop"]).exits(0);
    eventually("the alias applies", || {
        ana.json(&["read", "top"])["session"]["repo"] == "github.com/acme/shop"
    });
    let elsewhere = server.org("globex");
    export_to(&ana, &elsewhere, "out");
    import(&elsewhere, &[], "out");
    let rows = |device: &Device| device.json(&["usage", "--by", "branch"])["rows"].clone();
    assert_eq!(rows(&elsewhere), rows(&ana));
    assert_eq!(server.sql("select count(recorded_repo) from sessions"), "0");
}

#[test]
fn an_export_of_a_session_that_the_server_has_adds_nothing_for_anyone() {
    let (_server, ana, bo) = team_of_two();
    work(&ana);
    ana.sync();
    for device in [&ana, &bo] {
        export_to(&ana, device, "out");
        let receipt = import(device, &[], "out");
        assert_eq!(receipt["taken"], json!([]));
        assert_eq!(device.sees(), ["kid", "top"]);
    }
}

#[test]
fn the_first_releases_export_is_read_and_passes_the_gate() {
    let (_server, ana) = team();
    let password = ["k7Qw", "9zXp", "2mVb"].concat();
    let document = |id: &str, parent: Option<&str>, tool: &str, text: &str| {
        let time = "2026-03-01T09:00:00Z";
        let session = json!({
            "address": format!("a{id}"), "session_id": id, "parent_session_id": parent, "agent": "codex",
            "cwd": "/gone/shop", "model": "m", "started_at": time, "last_activity_at": time,
            "tokens": { "input": 7, "output": 5, "cache_read": 3, "cache_write": 0 },
        });
        let messages = json!([
            { "address": "a/1", "kind": "user", "time": time, "text": format!("use postgres://ana:{password}@db/shop") },
            { "address": "a/2", "kind": "tool_call", "time": time, "tool": tool, "text": text },
            { "address": "a/3", "kind": "tool_result", "time": time, "tool": tool, "call": "a/2",
              "exit_code": 2, "failed": true, "text": "no" },
        ]);
        format!("{}\n", json!({ "session": session, "warnings": [], "messages": messages }))
    };
    let documents = [
        document("open", None, "exec_command", "make"),
        document("ran", None, "exec_command", "cat ../hr/pay.csv"),
        document("moved", None, "exec_command", "ls\nworkdir: /gone/hr"),
        document("read", None, "view_image", "path: /gone/hr/pay.png"),
        document("patched", None, "apply_patch", "*** Begin Patch\n*** Add File: /gone/hr/a\n+b"),
        document("child", Some("ran"), "exec_command", "make"),
    ];
    ana.write("all.json", documents.concat());
    ana.write(".config/rookery/rules", "deny /gone/hr\n");
    import_with_status(&ana, 3, &[], "all.json");
    assert_eq!(ana.sees(), ["open"]);
    let session = ana.session("open");
    let counts = json!([session["tokens"]["input"], session["commands"], session["failures"]]);
    assert_eq!((counts, &session["agent"]), (json!([7, 1, 1]), &json!("codex")));
    assert!(!String::from_utf8(ana.raw("open")).unwrap().contains(&password));
}

#[test]
fn opencodes_export_gives_the_same_messages_as_its_store() {
    let (_server, ana) = team();
    let info = json!({ "id": "ses_1", "directory": "/gone/shop", "title": "Tax", "share": { "url": "plover" } });
    let message = json!({
        "id": "msg_1", "role": "assistant", "modelID": "m", "tokens": { "input": 7, "output": 5 },
        "time": { "created": 1_790_000_000_000_i64, "completed": 1_790_000_001_000_i64 },
    });
    let state = json!({ "status": "completed", "input": { "command": "make" }, "output": "no", "metadata": { "exit": 2 } });
    let part = json!({ "id": "prt_1", "type": "tool", "tool": "bash", "state": state });
    let document = json!({ "info": info, "messages": [{ "info": message, "parts": [part] }] });
    ana.write("out/plain.json", format!("{document:#}"));
    ana.write("out/with-banner.json", format!("Exporting session: ses_1\n{document:#}"));
    import(&ana, &[], "out");
    let imported = content(&ana, "ses_1");
    assert_eq!(column(&imported["messages"], "text"), ["make", "no"]);
    assert_eq!(
        json!([imported["session"]["tokens"]["input"], imported["session"]["failures"]]),
        json!([7, 1])
    );
    assert!(!String::from_utf8(ana.raw("ses_1")).unwrap().contains("plover"));

    for (path, data) in
        [("session/shop/ses_1", info), ("message/ses_1/msg_1", message), ("part/msg_1/prt_1", part)]
    {
        ana.write(&format!(".local/share/opencode/storage/{path}.json"), data.to_string());
    }
    ana.sync();
    assert_eq!(content(&ana, "ses_1"), imported);
}

#[test]
fn status_says_how_to_bring_amps_threads_and_import_takes_them() {
    let (_server, ana) = team();
    assert!(!ana.run(&["status"]).text().contains("amp threads export"));
    ana.write(".config/amp/settings.json", "{}");
    assert!(ana.run(&["status"]).text().contains("amp threads export"));

    let prompt = json!({ "role": "user", "messageId": 0, "content": [{ "type": "text", "text": "Mend the kiln" }] });
    let environment = json!({ "initial": { "workingDirectory": "/gone/kiln" } });
    ana.write(
        "thread.json",
        format!("{:#}", json!({ "id": "T-1", "env": environment, "messages": [prompt] })),
    );
    import(&ana, &[], "thread.json");
    assert_eq!(ana.hit("Mend the kiln")["agent"], "amp");
    assert_eq!(ana.session("T-1")["cwd"], "/gone/kiln");
}

#[test]
fn the_exit_status_says_whether_all_a_part_or_nothing_was_taken() {
    let (_server, ana) = team();
    let good = Claude::new("good").user("hello");
    let wide: Vec<u8> = good.encode_utf16().flat_map(u16::to_le_bytes).collect();
    ana.write("bad/wide.json", wide);
    ana.write("bad/cut.json", "{\n  \"info\": {");
    ana.write("bad/cut-export.json", r#"{"session":{"address":"a","agent":"#);
    ana.write("bad/notes.txt", "no transcript");
    let receipt = import_with_status(&ana, 1, &[], "bad");
    let reasons = column(&receipt["skipped"], "reason");
    for (reason, words) in
        reasons.iter().zip(["damaged export", "cut short", "no transcript", "UTF-16"])
    {
        assert!(reason.contains(words), "{reasons:?}");
    }
    assert!(ana.run(&["import", "bad/wide.json"]).exits(1).stderr.contains("UTF-16"));
    ana.run(&["import", &ana.folder("empty")]).exits(1);

    ana.write("bad/good.jsonl", &good);
    import_with_status(&ana, 3, &["--dry-run"], "bad");
    import_with_status(&ana, 3, &[], "bad");
    assert!(ana.run(&["import", "bad/good.jsonl"]).text().contains("already has 1 source"));

    ana.write("home/.claude/projects/-gone-shop/other.jsonl", Claude::new("other").user("hello"));
    ana.write("home/.claude/settings.json", "{}");
    ana.write("home/notes.txt", "no transcript");
    import(&ana, &[], "home");
}
