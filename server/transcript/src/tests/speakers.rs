//! Who said what, in records that the shared story does not have.

use serde_json::{Value, json};

use super::*;

#[track_caller]
fn assert_told(agent: Agent, records: &[Value], expected: &[(Kind, &str)]) {
    let stored =
        parse(agent, records.iter().map(|record| format!("{record}\n")).collect::<String>());
    let told: Vec<_> =
        stored.messages.iter().map(|message| (message.kind, message.text.as_str())).collect();
    assert_eq!((&told[..], stored.problems()), (expected, Vec::new()), "{agent}");
}

fn row(id: u8, row: Value) -> Value {
    json!({ "type": "row", "id": id, "row": row })
}

#[test]
fn a_command_that_the_person_ran_is_a_call() {
    let expected = [(Kind::User, "!make"), (Kind::ToolCall, "make"), (Kind::ToolResult, "done")];
    let asked =
        json!({ "toolCallId": "u", "toolName": "local_shell", "arguments": { "command": "make" } });
    let ended = json!({ "toolCallId": "u", "result": { "content": "done" } });
    let events = [("tool.user_requested", asked), ("tool.execution_complete", ended)];
    assert_told(
        Agent::Copilot,
        &events.map(|(name, data)| json!({ "type": name, "data": data })),
        &expected,
    );
    let block = json!({ "type": "manual_bash_invocation", "args": { "cmd": "make" }, "toolRun": { "result": { "output": "done" } } });
    assert_told(Agent::Amp, &[row(0, json!({ "role": "info", "content": [block] }))], &expected);
}

#[test]
fn what_a_harness_adds_is_no_prompt() {
    let attached = "--- Content from referenced files ---";
    let parts = ["explain @a.rs", attached, "fn a"].map(|text| json!({ "text": text }));
    let expected =
        [(Kind::User, "explain @a.rs"), (Kind::Injected, attached), (Kind::Injected, "fn a")];
    assert_told(
        Agent::Qwen,
        &[json!({ "type": "user", "message": { "parts": parts } })],
        &expected,
    );

    let say = |visibility, text| json!({ "type": "message", "message": { "role": "user", "visibility": visibility, "content": text } });
    let typed = "Contents of /etc look wrong";
    let records = [say("llm_only", "host"), say("user_only", "hook"), say("both", typed)];
    assert_told(
        Agent::Droid,
        &records,
        &[(Kind::Injected, "host"), (Kind::System, "hook"), (Kind::User, typed)],
    );

    let skill = "<skill name=\"x\">\nbody\n</skill>";
    assert_told(
        Agent::Pi,
        &[say("", &format!("{skill}\n\ndo it"))],
        &[(Kind::Injected, skill), (Kind::User, "do it")],
    );
}

#[test]
fn what_was_typed_inside_a_result_is_a_prompt() {
    let denied = "The user denied this operation.\nThe user provided the following feedback:\n<feedback>\nuse b.rs\n</feedback>";
    let answered =
        "[ask_followup_question for 'Which?'] Result:\n<answer>\nthe blue one\n</answer>";
    let content = [denied, answered].map(|text| json!({ "type": "tool_result", "content": text }));
    let stored =
        parse(Agent::Cline, row(0, json!({ "role": "user", "content": content })).to_string());
    assert_eq!(stored.texts(Kind::User), ["use b.rs", "the blue one"]);
}

#[test]
fn what_is_logged_twice_is_told_once() {
    let rows =
        [row(0, json!("#### /ask why\n\n")), row(1, json!("#### why\n\nBecause.\n\n> Saved\n"))];
    assert_told(
        Agent::Aider,
        &rows,
        &[(Kind::User, "why"), (Kind::Assistant, "Because."), (Kind::System, "Saved")],
    );

    let events = [("assistant.reasoning", "content"), ("assistant.message", "reasoningText")];
    let events = events.map(|(name, field)| json!({ "type": name, "data": { field: "hm" } }));
    assert_told(Agent::Copilot, &events, &[(Kind::Thinking, "hm")]);

    let lines = [
        json!({ "type": "user", "id": 1, "text": "old" }),
        json!({ "type": "User", "id": 1, "content": "new" }),
    ];
    assert_told(Agent::Custom, &lines, &[(Kind::User, "new")]);
}
