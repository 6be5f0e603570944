//! Whether a command failed, in Claude Code and Codex.

use super::*;
use crate::Outcome;

fn outcomes(agent: Agent, records: &[Value]) -> Vec<Outcome> {
    parse_records(agent, records).of_kind(Kind::ToolResult).map(|result| result.outcome).collect()
}

fn exit(code: i32) -> Outcome {
    Outcome::of_exit(Some(code))
}

#[test]
fn a_refused_call_has_not_failed() {
    for text in [
        "The user doesn't want to proceed with this tool use.",
        "Exit code 137\n[Request interrupted by user for tool use]",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
    ] {
        let records = claude_call("Bash", text, true, json!(null));
        assert_eq!(outcomes(Agent::Claude, &records), [Outcome::DECLINED], "{text}");
    }
    for text in [
        "exec command rejected by user",
        "aborted by user after 1.5s",
        "Wall time: 2.0 seconds\naborted by user",
        r#"exec_command failed for `make`: CreateProcess { message: "Rejected(\"rejected by user\")" }"#,
    ] {
        let records = codex_call("c", "exec_command", json!({"cmd": "make"}), text.into());
        assert_eq!(outcomes(Agent::Codex, &records), [Outcome::DECLINED], "{text}");
    }
    let printed = "Exit code: 1\nWall time: 0 seconds\nOutput:\nrejected by user";
    let records = codex_call("c", "shell_command", json!({"command": "make"}), printed.into());
    assert_eq!(outcomes(Agent::Codex, &records), [exit(1)]);
}

#[test]
fn a_background_command_fails_when_its_end_is_reported() {
    let started = claude_call("Bash", "running", false, json!({"backgroundTaskId": "b1"}));
    let text = "<task-notification>\n<task-id>b1</task-id>\n<status>failed</status>\n\
                <summary>Background command \"make\" failed with exit code 2</summary>\n</task-notification>";
    let notice = json!({"type": "user", "message": {"content": text}});
    let records = [&started[..], &[notice.clone(), notice]].concat();
    assert_eq!(outcomes(Agent::Claude, &records), [Outcome::default(), exit(2)]);

    let polled =
        |text| outcomes(Agent::Claude, &claude_call("TaskOutput", text, false, json!(null)));
    assert_eq!(polled("<exit_code>1</exit_code>\n<output>\nno</output>"), [exit(1)]);
    assert_eq!(polled("<output>\n<exit_code>1</exit_code></output>"), [Outcome::default()]);
}

#[test]
fn a_long_command_fails_once_whether_or_not_it_is_polled() {
    let running = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n";
    let started = codex_call("c", "exec_command", json!({"cmd": "make"}), running.into());
    let event = json!({"type": "exec_command_end", "call_id": "c", "exit_code": 2, "aggregated_output": "no"});
    let ended = codex_record("event_msg", event);
    let exited = "Wall time: 1 seconds\nProcess exited with code 2\nOutput:\nno";
    let [poll, output] = codex_call("p", "write_stdin", json!({"session_id": 7}), exited.into());
    for rest in [vec![ended.clone()], vec![poll, ended, output]] {
        let records = [&started[..], &rest].concat();
        assert_eq!(outcomes(Agent::Codex, &records), [Outcome::default(), exit(2)]);
    }
}

#[test]
fn a_script_fails_if_it_prints_a_failed_commands_result() {
    for printed in [
        r#"{"pr":1,"exit_code":3,"output":"no"}"#,
        r#"[{"exit_code":0,"output":""},{"exit_code":3,"output":"no"}]"#,
        "Warning: truncated output\n{\"chunk_id\":\"a\",\"exit_code\":3,\"output\":\"n…",
        "Exit code: 3\nWall time: 0 seconds\nOutput:\nno",
    ] {
        let output = json!([{"text": "Script completed\nOutput:\n"}, {"text": printed}]);
        let records = codex_call("c", "exec", json!("run()"), output);
        assert_eq!(outcomes(Agent::Codex, &records), [exit(3)], "{printed}");
    }
}
