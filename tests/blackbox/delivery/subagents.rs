//! Hooks that run in a subagent, although their input has no `agent_id`.

use super::hooks::{delivered, with_and_without_a_daemon};
use super::*;

const CHILD: &str = "0199c0de-0000-7000-8000-000000000002";

fn presence(server: &Server) -> String {
    server.sql("select presence from presences")
}

fn request(device: &Device) -> String {
    send(device, "for the parent", &["--intent", "request"])
}

#[test]
fn the_start_after_a_compaction_takes_nothing() {
    for agent in ["claude", "codex"] {
        with_and_without_a_daemon(agent, |server, laptop| {
            let id = request(laptop);
            for event in ["PreCompact", "SessionStart", "PostCompact"] {
                assert_eq!(hook(laptop, agent, event, json!({ "source": "compact" })), Value::Null);
            }
            assert_eq!(state(server, &id), "queued");
            assert_eq!(presence(server), "idle");
            let text = delivered(server, laptop, agent, "UserPromptSubmit");
            assert!(text.contains("for the parent") && text.contains(INSTRUCTION), "{text}");
        });
    }
}

#[test]
fn a_subagents_transcript_gives_it_away() {
    let rollout = format!("/gone/rollout-2026-01-01T10-00-00-{CHILD}.jsonl");
    for (agent, path) in [("codex", &*rollout), ("claude", "/gone/s1/subagents/agent-a1.jsonl")] {
        with_and_without_a_daemon(agent, |server, laptop| {
            let id = request(laptop);
            for event in ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd", "PostToolUse"] {
                let output = hook(laptop, agent, event, json!({ "transcript_path": path }));
                assert_eq!(output, Value::Null);
                assert_eq!(presence(server), "idle", "{event}");
            }
            assert_eq!(state(server, &id), "queued");
        });
    }
}

#[test]
fn devins_subagents_neither_take_mail_nor_end_the_turn() {
    let (server, laptop) = team();
    let laptop = laptop.trusting();
    start(&server, &laptop, "devin");
    let devin = |event, details| assert_eq!(hook(&laptop, "devin", event, details), Value::Null);
    let launch = |is_background: bool| json!({ "tool_name": "run_subagent", "tool_input": { "is_background": is_background } });
    eventually("it was busy", || {
        devin("UserPromptSubmit", json!({}));
        presence(&server) == "busy"
    });
    devin("PreToolUse", launch(false));
    let id = request(&laptop);
    devin("Stop", json!({}));
    devin("PreToolUse", launch(true));
    devin("PostToolUse", launch(true));
    devin("PostToolUse", launch(false));
    devin("PostToolUse", json!({ "tool_name": "exec" }));
    devin("Stop", json!({}));
    assert_eq!(presence(&server), "busy");
    eventually("the parent's own stop counted", || {
        devin("Stop", json!({}));
        presence(&server) == "idle"
    });
    assert_eq!(state(&server, &id), "queued");
    assert!(delivered(&server, &laptop, "devin", "UserPromptSubmit").contains("for the parent"));
}

#[test]
fn a_gemini_subagent_does_not_read_the_inbox_as_its_parent() {
    let laptop = Device::new();
    let caller = |tool: &str| {
        let output = printed(&laptop, "gemini", "BeforeTool", json!({ "tool_name": tool }));
        output["hookSpecificOutput"]["tool_input"]["caller"].clone()
    };
    assert_eq!(caller("mcp_rookery_inbox"), "gemini:s1");
    hook(&laptop, "gemini", "BeforeTool", json!({ "tool_name": "invoke_agent" }));
    assert_eq!(caller("mcp_rookery_inbox"), "gemini:s1:unnamed");
    assert_eq!(caller("mcp_rookery_send"), "gemini:s1");
    hook(&laptop, "gemini", "AfterTool", json!({ "tool_name": "invoke_agent" }));
    assert_eq!(caller("mcp_rookery_inbox"), "gemini:s1");
}

#[test]
fn a_resumed_opencode_subagent_is_no_session_of_its_own() {
    let (server, laptop, bo) = team_of_two();
    laptop.pipe(&["accept", "bo", "--password-stdin"], PASSWORD).exits(0);
    bo.logged_in().run(&["send", "@ana", "for whoever comes"]).exits(0);
    let path = format!("{}/opencode.db", laptop.folder(".local/share/opencode"));
    let sessions = "create table session (id text primary key, parent_id text);
        insert into session values ('s1', null), ('child', 's1')";
    rusqlite::Connection::open(path).unwrap().execute_batch(sessions).unwrap();
    let resume = |id| json!({ "session_id": id, "source": "resume", "deaf": true });

    hook(&laptop, "opencode", "SessionStart", resume("child"));
    let prompt = hook(&laptop, "opencode", "UserPromptSubmit", json!({ "session_id": "child" }));
    assert_eq!(prompt, Value::Null);
    assert_eq!(presence(&server), "");
    hook(&laptop, "opencode", "SessionStart", resume("s1"));
    let prompt = printed(&laptop, "opencode", "UserPromptSubmit", json!({}));
    assert!(prompt.to_string().contains("for whoever comes"));
}
