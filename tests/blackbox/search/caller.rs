//! The calling session: known by exact evidence, and left out of its own answers.

use serde_json::{Value, json};

use crate::support::*;

/// `mine`, its subagent `kid`, and `other`.
fn history() -> (Server, Device) {
    let (server, laptop) = team();
    laptop.prompts("mine", &["needle mine"]);
    laptop.prompts("other", &["needle other"]);
    laptop.write(
        ".claude/projects/-gone-shop/mine/subagents/agent-kid.jsonl",
        Claude::new("kid").user("needle kid"),
    );
    laptop.sync();
    (server, laptop)
}

fn sorted(items: &Value) -> Vec<String> {
    let mut sessions = column(items, "session_id");
    sessions.sort();
    sessions
}

#[test]
fn queries_leave_out_the_callers_conversation_and_say_so() {
    let (server, laptop) = history();
    let as_mine = |device: &Device, arguments: &[&str]| {
        run(device.command(arguments).env("ROOKERY_SESSION", "mine"), "")
    };
    for (query, list) in [
        (&["grep", "needle"][..], "hits"),
        (&["search", "needle"], "hits"),
        (&["sessions"], "sessions"),
    ] {
        let found = |flags: &[&str]| as_mine(&laptop, &[query, flags, &["--json"]].concat()).json();
        assert_eq!(sorted(&found(&[])[list]), ["other"]);
        assert_eq!(sorted(&found(&["--agent", "claude"])[list]), ["other"]);
        assert_eq!(found(&[])["left_out"], laptop.session("mine")["address"]);
        assert_eq!(sorted(&found(&["--include-self"])[list]), ["kid", "mine", "other"]);
        assert_eq!(sorted(&found(&["--session", "self"])[list]), ["kid", "mine"]);
        assert!(as_mine(&laptop, query).text().starts_with("note: your own session"));
    }
    assert!(as_mine(&laptop, &["read", "self/1"]).text().contains("needle mine"));
    assert_eq!(as_mine(&laptop, &["raw", "self"]).stdout, laptop.raw("mine"));
    laptop.run(&["read", "self"]).fails_with("calling session is not known");

    let teammate = server.member("acme", "bo@acme.test", "desktop");
    as_mine(&teammate, &["read", "self"]).fails_with("calling session is not known");
}

#[test]
fn a_shell_names_its_session_only_on_exact_evidence() {
    let (_server, laptop) = history();
    let mut codex = Codex::new(1);
    laptop.write(&codex.path(), codex.start() + &codex.user("hello"));
    laptop.sync();
    laptop.write(".claude/sessions/4242.json", json!({ "sessionId": "other" }).to_string());
    let claude = ("CLAUDE_CODE_SESSION_ID", "mine");
    let thread = ("CODEX_THREAD_ID", codex.id.as_str());
    let parent = std::process::id().to_string();
    let cases = [
        (vec![claude], Some("mine")),
        (vec![claude, ("ROOKERY_SESSION", "other")], Some("mine")),
        // After `/clear`, the variable is stale and the process's own record is not.
        (vec![claude, ("CLAUDE_PID", "4242")], Some("other")),
        (vec![thread], Some(&codex.id)),
        (vec![claude, thread, ("CLAUDE_PID", &parent)], Some("mine")),
        (vec![claude, thread], None),
        (vec![("GEMINI_CLI", "1")], None),
    ];
    for (variables, expected) in cases {
        let read = run(laptop.command(&["read", "self", "--json"]).envs(variables.clone()), "");
        let session = serde_json::from_slice::<Value>(&read.stdout)
            .ok()
            .map(|answer| answer["session"]["session_id"].clone());
        assert_eq!(session, expected.map(Value::from), "{variables:?}");
    }
}

#[test]
fn a_hook_names_the_caller_of_a_tool_even_in_a_subagent() {
    let (_server, laptop) = history();
    let before_tool = |tool: &str| {
        let input = json!({
            "hook_event_name": "PreToolUse", "session_id": "mine", "agent_id": "kid",
            "tool_name": tool, "tool_input": { "address": "self", "caller": "claude:other" },
        });
        laptop.pipe(&["hook", "--agent", "claude"], &input.to_string())
    };
    assert_eq!(before_tool("mcp__notrookery__read").text(), "");
    let reply = before_tool("mcp__plugin_rookery_rookery__read").json();
    let call = |agent: &str, name: &str, arguments: &Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name, "arguments": arguments } });
        let mut relay = laptop.command(&["mcp", "--agent", agent]);
        let answer = run(relay.env("CLAUDE_CODE_SESSION_ID", "other"), &request.to_string()).json();
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let stamped = &reply["hookSpecificOutput"]["updatedInput"];
    assert!(call("claude", "read", stamped).contains("needle kid"));
    assert!(call("codex", "read", stamped).contains("not known"));
    assert!(call("claude", "read", &json!({ "address": "self" })).contains("not known"));
    let hits = call("claude", "grep", &json!({ "pattern": "needle", "caller": stamped["caller"] }));
    assert!(
        hits.contains("needle other")
            && !hits.contains("needle mine")
            && !hits.contains("needle kid"),
        "{hits}"
    );
}

#[test]
fn a_subagent_that_is_not_parsed_yet_leaves_out_its_parent() {
    let (mut server, laptop) = history();
    server.restart(&["--parse-workers", "0"]);
    let file = ".claude/projects/-gone-shop/mine/subagents/agent-new.jsonl";
    laptop.write(file, Claude::new("new").user("just begun"));
    // As in opencode, where a subagent's place says nothing of its parent.
    laptop.prompts("apart", &["just begun"]);
    laptop.run(&["sync"]).exits(0);
    for caller in ["claude:mine:new", "claude:mine:apart"] {
        let query = json!({ "pattern": "needle" });
        let answer = server.post_as(&laptop.credential(), caller, "/v1/query/grep", query);
        assert_eq!(column(&answer.body["hits"], "text"), ["needle other"]);
    }
}
