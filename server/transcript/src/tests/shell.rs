//! What the parsers write of a shell command must read back as the same typed events.

use serde_json::{Value, json};

use super::*;
use crate::block::{Entry, Origin};
use crate::{ShellCommand, ShellEvent};

fn events(agent: Agent, records: &[Value]) -> Vec<ShellEvent> {
    let stored =
        parse(agent, records.iter().map(|record| format!("{record}\n")).collect::<String>());
    let event = |(message, number): (&Message, u32)| {
        let entry = Entry {
            number,
            kind: message.kind,
            time: 0,
            tool: message.tool.clone(),
            call: (message.kind == Kind::ToolResult).then(|| number - 1),
            outcome: message.outcome,
            effects: message.effects.clone(),
            copied: false,
            superseded: false,
            echo: false,
            original_checksum: 0,
            origin: Origin::default(),
        };
        ShellEvent::of(&entry, &message.text)
    };
    stored.messages.iter().zip(1..).filter_map(event).collect()
}

fn only_command(agent: Agent, record: Value) -> ShellCommand {
    match events(agent, &[record]).pop() {
        Some(ShellEvent::Command(command)) => command,
        other => panic!("no command in {other:?}"),
    }
}

fn codex_call(id: &str, tool: &str, arguments: Value) -> Value {
    let arguments = arguments.to_string();
    let call =
        json!({"type": "function_call", "call_id": id, "name": tool, "arguments": arguments});
    json!({"type": "response_item", "payload": call})
}

fn codex_output(id: &str, output: &str) -> Value {
    let output = json!({"type": "function_call_output", "call_id": id, "output": output});
    json!({"type": "response_item", "payload": output})
}

#[test]
fn a_command_is_told_from_its_options() {
    let input = json!({"description": "Check it", "command": "make build\nmake check"});
    let call = json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": input});
    let record = json!({"type": "assistant", "message": {"content": [call]}});
    let command = only_command(Agent::Claude, record);
    assert!(command.runs("make build\nmake check", "/src"));
    assert!(!command.runs("make build\nmake", "/src"));
    assert!(!command.runs("make check", "/src"));
}

#[test]
fn a_command_in_another_folder_is_another_command() {
    for (workdir, is_same) in [("/src", true), ("/src/", true), (".", true), ("/src/sub", false)] {
        let call = codex_call("c1", "exec_command", json!({"cmd": "make", "workdir": workdir}));
        assert_eq!(only_command(Agent::Codex, call).runs("make", "/src"), is_same, "{workdir}");
    }
}

#[test]
fn a_poll_names_the_process_that_outlived_its_call() {
    let records = [
        codex_call("c1", "exec_command", json!({"cmd": "make"})),
        codex_output("c1", "Wall time: 10 seconds\nProcess running with session ID 7\nOutput:\n"),
        codex_call("c2", "write_stdin", json!({"session_id": 7, "chars": ""})),
        codex_output("c2", "Wall time: 1 second\nProcess exited with code 2\nOutput:\nfailed"),
    ];
    let events = events(Agent::Codex, &records);
    let [
        ShellEvent::Command(_),
        ShellEvent::Result { still_running: Some(running), .. },
        ShellEvent::Poll { process },
        ShellEvent::Result { outcome, still_running: None, .. },
    ] = &events[..]
    else {
        panic!("unexpected events: {events:?}");
    };
    assert_eq!(running, process);
    assert_eq!(outcome.exit_code, Some(2));
}
