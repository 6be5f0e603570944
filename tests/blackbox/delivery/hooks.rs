//! Which hooks take mail, and what they print.

use std::io::Write;
use std::process::Stdio;

use super::*;

pub fn with_and_without_a_daemon(agent: &str, test: impl Fn(&Server, &Device)) {
    for with_daemon in [true, false] {
        let (server, laptop) = team();
        let laptop = laptop.trusting();
        let _daemon = with_daemon.then(|| laptop.daemon());
        start(&server, &laptop, agent);
        test(&server, &laptop);
    }
}

/// The text that a message comes in. A hook that a busy machine cut short is made up for by a repeat.
#[track_caller]
pub fn delivered(server: &Server, laptop: &Device, agent: &str, event: &str) -> String {
    let id = send(laptop, "the bittern booms", &[]);
    let mut text = String::new();
    eventually(&format!("{event} delivered"), || {
        let output = &hook(laptop, agent, event, json!({}))["hookSpecificOutput"];
        if let Some(context) = output["additionalContext"].as_str() {
            assert_eq!(output["hookEventName"], event);
            text += context;
        }
        state(server, &id) == "delivered"
    });
    assert!(text.contains(&id) && text.contains("| the bittern booms"), "{text}");
    text
}

#[test]
fn the_instruction_comes_first_and_again_once_the_context_is_new() {
    with_and_without_a_daemon("claude", |server, laptop| {
        let is_instructed = |event| {
            let text = delivered(server, laptop, "claude", event);
            text.find(INSTRUCTION).is_some_and(|at| Some(at) < text.find("<rookery-message"))
        };
        assert!(is_instructed("SessionStart"));
        for event in ["UserPromptSubmit", "PostToolUse", "PostToolUseFailure"] {
            assert!(!is_instructed(event), "{event}");
            assert_eq!(hook(laptop, "claude", event, json!({})), Value::Null);
        }
        for source in ["resume", "compact", "clear"] {
            hook(laptop, "claude", "SessionStart", json!({ "source": source }));
            assert!(is_instructed("PostToolUse"), "{source}");
        }
        hook(laptop, "claude", "PostCompact", json!({}));
        assert!(is_instructed("PostToolUse"));
    });
}

#[test]
fn only_a_request_keeps_a_turn_going() {
    with_and_without_a_daemon("codex", |server, laptop| {
        send(laptop, "for your information", &[]);
        assert_eq!(hook(laptop, "codex", "Stop", json!({})), Value::Null);
        send(laptop, "which port", &["--intent", "request"]);
        let output = printed(laptop, "codex", "Stop", json!({}));
        assert_eq!(output["decision"], "block");
        let reason = output["reason"].as_str().unwrap();
        assert!(reason.find("for your information").unwrap() < reason.find("which port").unwrap());
        eventually("it was busy", || server.sql("select presence from presences") == "busy");
    });
}

#[test]
fn a_subagent_takes_nothing() {
    with_and_without_a_daemon("claude", |server, laptop| {
        let id = send(laptop, "for the parent", &["--intent", "request"]);
        for event in ["PostToolUse", "SubagentStart", "SubagentStop", "Stop"] {
            assert_eq!(hook(laptop, "claude", event, json!({ "agent_id": "a1" })), Value::Null);
        }
        assert_eq!(state(server, &id), "queued");
        assert!(delivered(server, laptop, "claude", "PostToolUse").contains("for the parent"));
    });
}

#[test]
fn gemini_takes_nothing_while_any_subagent_runs_and_is_always_instructed() {
    with_and_without_a_daemon("gemini", |server, laptop| {
        let tool = |event, name| hook(laptop, "gemini", event, json!({ "tool_name": name }));
        tool("BeforeTool", "invoke_agent");
        tool("BeforeTool", "invoke_agent");
        send(laptop, "for the parent", &[]);
        for name in ["run_shell_command", "invoke_agent", "run_shell_command"] {
            assert_eq!(tool("AfterTool", name), Value::Null);
        }
        // The other one was refused, so it never ends; the turn's end settles that.
        hook(laptop, "gemini", "AfterAgent", json!({}));
        for event in ["AfterTool", "BeforeAgent"] {
            assert!(delivered(server, laptop, "gemini", event).contains(INSTRUCTION));
        }
    });
}

#[test]
fn devin_takes_nothing_while_a_subagent_runs() {
    with_and_without_a_daemon("devin", |server, laptop| {
        let tool = |event, name| hook(laptop, "devin", event, json!({ "tool_name": name }));
        tool("PreToolUse", "run_subagent");
        send(laptop, "for the parent", &[]);
        assert_eq!(tool("PostToolUse", "exec"), Value::Null);
        for event in ["UserPromptSubmit", "PostToolUse"] {
            delivered(server, laptop, "devin", event);
        }
    });
}

#[test]
fn what_could_not_be_printed_comes_again() {
    with_and_without_a_daemon("claude", |server, laptop| {
        let id = send(laptop, "the bittern booms", &[]);
        eventually("a hook took it", || {
            let mut command = laptop.command(&["hook", "--agent", "claude"]);
            let mut unread = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            drop(unread.stdout.take());
            let _ =
                unread.stdin.take().unwrap().write_all(input("PostToolUse", json!({})).as_bytes());
            assert!(unread.wait().unwrap().success());
            server.sql("select attempts from mail") != "0"
        });
        assert_eq!(state(server, &id), "queued");
        let again = printed(laptop, "claude", "PostToolUse", json!({})).to_string();
        assert!(again.contains(INSTRUCTION) && again.contains("repeat="), "{again}");
    });
}

#[test]
fn a_message_for_the_next_session_skips_a_withheld_one_and_a_paused_device() {
    for with_daemon in [true, false] {
        let (server, laptop, bo) = team_of_two();
        laptop.write(".config/rookery/rules", "deny /gone/sealed\n");
        laptop.pipe(&["accept", "bo", "--password-stdin"], PASSWORD).exits(0);
        bo.logged_in().run(&["send", "@ana", "for whoever comes"]).exits(0);
        let _daemon = with_daemon.then(|| laptop.daemon());
        let sealed = json!({ "session_id": "sealed", "cwd": "/gone/sealed" });
        assert_eq!(hook(&laptop, "claude", "SessionStart", sealed), Value::Null);
        laptop.run(&["pause"]).exits(0);
        assert_eq!(hook(&laptop, "claude", "SessionStart", json!({})), Value::Null);
        laptop.run(&["unpause"]).exits(0);
        let output = printed(&laptop, "claude", "SessionStart", json!({}));
        assert!(output.to_string().contains("for whoever comes"));
        assert_eq!(server.sql("select native_id from sessions"), "s1");
    }
}

#[test]
fn the_daemon_hears_of_mail_after_the_server_has_restarted() {
    let (mut server, laptop) = team();
    let laptop = laptop.trusting().logged_in();
    let _daemon = laptop.daemon();
    start(&server, &laptop, "claude");
    delivered(&server, &laptop, "claude", "PostToolUse");
    server.restart(&[]);
    delivered(&server, &laptop, "claude", "PostToolUse");
}

#[test]
fn a_daemon_without_the_bus_still_hears_of_a_new_policy() {
    let (_server, laptop) = team();
    let laptop = laptop.trusting().logged_in();
    let sandbox = Device::new();
    laptop.set_policy(json!({ "path_rules": ["deny /hr"] }));
    sandbox.works_in("payroll", "/hr");
    sandbox.works_in("open", "/shop");
    let token = laptop.run(&["token", "mint"]).text();
    let _daemon =
        Running(sandbox.command(&["daemon"]).env("ROOKERY_TOKEN", token).spawn().unwrap());
    eventually("the open session came", || laptop.grep(&["open"]).len() == 1);
    laptop.set_policy(json!({ "path_rules": [] }));
    eventually("the other came", || laptop.grep(&["payroll"]).len() == 1);
}
