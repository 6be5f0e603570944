use super::*;

const WORDS: &str = "Use the blue glaze\nand fire it twice";

#[test]
fn answers_and_reasons_for_declining_are_the_persons() {
    let picked = json!({ "Which?": { "selected": ["Other"], "custom_text": WORDS } });
    let denied = format!(
        "User denied the tool execution The user provided the following feedback:\n<feedback>\n{WORDS}\n</feedback>"
    );
    let cases = [
        (
            Agent::Copilot,
            "ask_user",
            json!({ "result": { "content": format!("User responded: {WORDS}") } }),
        ),
        (
            Agent::Copilot,
            "bash",
            json!({ "success": false, "error": { "message": format!("The user rejected this tool call. User feedback: {WORDS}") } }),
        ),
        (
            Agent::Copilot,
            "exit_plan_mode",
            json!({ "result": { "content": format!("Plan not approved. User feedback:\n\n{WORDS}\n\nPlease update the plan based on this feedback and try again.") } }),
        ),
        (
            Agent::Amp,
            "Bash",
            json!({ "run": { "status": "error", "error": { "message": format!("This tool call was rejected by the user with feedback: {WORDS}") } } }),
        ),
        (Agent::Cline, "ask_question", json!({ "content": WORDS })),
        (
            Agent::Cline,
            "ask_followup_question",
            json!({ "content": format!("<answer>\n{WORDS}\n</answer>") }),
        ),
        (
            Agent::Cline,
            "run_commands",
            json!({ "is_error": true, "content": json!({ "error": denied }).to_string() }),
        ),
        (
            Agent::Cline,
            "plan_mode_respond",
            json!({ "content": format!("[plan_mode_respond] Result:\n[The user has switched to ACT MODE.]\n\nThe user also said:\n<user_message>\n{WORDS}\n</user_message>") }),
        ),
        (
            Agent::Droid,
            "AskUser",
            json!({ "content": format!("1. [question] Which?\n[answer] {WORDS}") }),
        ),
        (Agent::Pi, "question", json!({ "content": "Answered", "details": { "answer": WORDS } })),
        (
            Agent::Devin,
            "ask_user_question",
            json!({ "content": format!("User answered your questions:\n{picked}") }),
        ),
        (
            Agent::Qwen,
            "ask_user_question",
            json!({ "output": format!("User has provided the following answers:\n\n**Glaze**: {WORDS}") }),
        ),
        (
            Agent::Gemini,
            "ask_user",
            json!({ "output": json!({ "answers": { "0": WORDS } }).to_string() }),
        ),
        (
            Agent::Gemini,
            "exit_plan_mode",
            json!({ "output": format!("Plan rejected. User feedback: {WORDS}\n\nThe plan is stored at: p.md") }),
        ),
        (
            Agent::Opencode,
            "question",
            json!({ "status": "completed", "metadata": { "answers": [[WORDS]] } }),
        ),
        (
            Agent::Opencode,
            "bash",
            json!({ "status": "error", "error": format!("The user rejected permission to use this specific tool call with the following feedback: {WORDS}") }),
        ),
        (
            Agent::Antigravity,
            "ask_question",
            json!({ "status": "DONE", "content": format!("Created At: 1\nA1: {WORDS}") }),
        ),
    ];
    for (agent, tool, result) in cases {
        let stored = stored(agent, &call_and_result(agent, tool, result));
        assert_eq!(stored.texts(Kind::User), [WORDS], "{agent} {tool}");
    }
}

#[test]
fn a_command_that_prints_such_words_has_not_heard_them() {
    let feedback =
        "log:\nThe user provided the following feedback:\n<feedback>\nno\n</feedback>\nend";
    let cases = [
        (
            Agent::Copilot,
            "bash",
            json!({ "result": { "content": "The user rejected this tool call. User feedback: no" } }),
        ),
        (Agent::Copilot, "bash", json!({ "result": { "content": "User responded: no" } })),
        (Agent::Cline, "execute_command", json!({ "content": feedback })),
        (Agent::Gemini, "read_file", json!({ "output": r#"{"answers":{"0":"no"}}"# })),
        (Agent::Antigravity, "run_command", json!({ "status": "DONE", "content": "A1: no" })),
    ];
    for (agent, tool, result) in cases {
        let stored = stored(agent, &call_and_result(agent, tool, result));
        assert_eq!(stored.texts(Kind::User), [""; 0], "{agent}");
    }
}

#[test]
fn copilot_records_a_refusal_twice_and_it_is_told_once() {
    let message = format!("The user rejected this tool call. User feedback: {WORDS}");
    let result = json!({ "success": false, "error": { "message": message } });
    let mut records = call_and_result(Agent::Copilot, "bash", result);
    let decision = json!({ "kind": "denied-interactively-by-user", "feedback": WORDS });
    records.insert(1, copilot(1, 1, "permission.completed", json!({ "result": decision })));
    records.push(copilot(1, 3, "user.message", json!({ "source": "system", "content": "Go on" })));
    assert_eq!(stored(Agent::Copilot, &records).texts(Kind::User), [WORDS]);
}

#[test]
fn a_shell_escape_is_typed_and_its_output_is_not() {
    let told = "I ran the following shell command:\n```sh\nmake\n```\n\nThis produced the following result:\n```\nCommand exited with code 3.\nno\n```";
    let notice = json!({ "type": "text", "synthetic": true, "text": "The following tool was executed by the user" });
    let ran = json!({ "status": "completed", "metadata": { "exit": 3 } });
    let cases = [
        (Agent::Gemini, vec![json!({ "type": "user", "id": 1, "content": told })]),
        (
            Agent::Pi,
            vec![
                json!({ "type": "message", "message": { "role": "bashExecution", "command": "make", "exitCode": 3 } }),
            ],
        ),
        (
            Agent::Opencode,
            [
                vec![opencode_part("prt_0", "user", notice)],
                call_and_result(Agent::Opencode, "bash", ran),
            ]
            .concat(),
        ),
    ];
    for (agent, records) in cases {
        let stored = stored(agent, &records);
        assert_eq!(stored.texts(Kind::User), ["!make"], "{agent}");
        assert_eq!(stored.texts(Kind::ToolCall), ["make"], "{agent}");
        assert_eq!(stored.exit_codes(), [Some(3)], "{agent}");
    }
}

#[test]
fn a_slash_command_is_typed_and_its_expansion_is_not() {
    let typed = "/review a.rs";
    let expansion = "Review this file closely.";
    let invocation = json!({ "phase": "invocation", "rawCommand": typed, "sentToModel": true });
    let prompt = json!({ "type": "user", "message": { "parts": [{ "text": expansion }] } });
    let mut shown = prompt.clone();
    shown["systemPayload"] = json!({ "displayText": typed });
    let wrapped = format!(
        "<user_input mode=\"act\"><user_command slash=\"review\">{expansion}</user_command> a.rs</user_input>"
    );
    let cases = [
        (
            Agent::Gemini,
            vec![
                json!({ "type": "user", "id": 1, "content": expansion, "displayContent": [{ "text": typed }] }),
            ],
        ),
        (
            Agent::Qwen,
            vec![
                json!({ "type": "system", "subtype": "slash_command", "systemPayload": invocation }),
                prompt,
            ],
        ),
        (Agent::Qwen, vec![shown]),
        (
            Agent::Devin,
            vec![row("a", json!({ "role": "user", "content": expansion, "typed": typed }))],
        ),
        (Agent::Cline, vec![row("a", json!({ "role": "user", "content": wrapped }))]),
    ];
    for (agent, records) in cases {
        let stored = stored(agent, &records);
        assert_eq!(stored.texts(Kind::User), [typed], "{agent}");
        assert_eq!(stored.texts(Kind::Injected), [expansion], "{agent}");
    }
}

#[test]
fn steering_is_typed_and_continuations_are_not() {
    let say = |id: u8, text: &str| json!({ "type": "user", "id": id, "content": text });
    let mut from_hook = say(2, "The tests still fail.");
    from_hook["displayContent"] = json!([{ "text": "Fix it" }]);
    let steering = "User steering update:\n<user_input>\nSlowly\n</user_input>\nRe-plan.";
    let records =
        [say(1, "Fix it"), from_hook, say(3, "System: Please continue."), say(4, steering)];
    assert_eq!(stored(Agent::Gemini, &records).texts(Kind::User), ["Fix it", "Slowly"]);

    let parts = json!([{ "text": "\n[User message received during tool execution]: Slowly" }]);
    let steering = json!({ "type": "user", "subtype": "mid_turn_user_message", "message": { "parts": parts } });
    assert_eq!(stored(Agent::Qwen, &[steering]).texts(Kind::User), ["Slowly"]);

    let resumed = "[TASK RESUMPTION] It was interrupted.\n\nNote.\n\nNew instructions:\n<user_message>\nSlowly\n</user_message>";
    let texts = [
        resumed,
        "This session is being continued.",
        "<environment_details>\n</environment_details>",
    ];
    let content = texts.map(|text| json!({ "type": "text", "text": text }));
    let records = [
        row("a", json!({ "role": "user", "content": content })),
        row("b", json!({ "role": "user", "content": "Finish.", "metadata": { "userRunSpan": 0 } })),
        row(
            "c",
            json!({ "role": "user", "content": "So far.", "metadata": { "kind": "compaction_summary" } }),
        ),
    ];
    assert_eq!(stored(Agent::Cline, &records).texts(Kind::User), ["Slowly"]);
}

#[test]
fn a_subagents_task_is_an_agents_message() {
    let task = "List the glazes";
    let text = json!({ "type": "text", "text": task });
    let cases = [
        (
            Agent::Gemini,
            vec![
                json!({ "sessionId": "s", "kind": "subagent" }),
                json!({ "type": "user", "id": 1, "content": task }),
            ],
        ),
        (
            Agent::Qwen,
            vec![json!({ "type": "user", "isSidechain": true, "message": { "parts": [text] } })],
        ),
        (
            Agent::Devin,
            vec![row("a", json!({ "role": "user", "content": task, "is_subagent": true }))],
        ),
        (
            Agent::Opencode,
            vec![json!({ "type": "session", "parent": "p" }), opencode_part("prt_1", "user", text)],
        ),
    ];
    for (agent, records) in cases {
        assert_eq!(stored(agent, &records).texts(Kind::AgentMessage), [task], "{agent}");
    }
}
