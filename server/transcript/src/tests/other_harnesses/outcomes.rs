use super::*;
use crate::Outcome;

const FAILED: Outcome = Outcome { failed: true, declined: false, exit_code: None };
const UNKNOWN: Outcome = Outcome { failed: false, declined: false, exit_code: None };

#[track_caller]
fn assert_outcome(agent: Agent, tool: &str, result: Value, expected: Outcome) {
    let stored = stored(agent, &call_and_result(agent, tool, result.clone()));
    let outcomes: Vec<_> = stored.of_kind(Kind::ToolResult).map(|result| result.outcome).collect();
    assert_eq!(outcomes, [expected], "{agent} {result}");
}

#[test]
fn a_status_is_found_wherever_the_harness_puts_it() {
    let output = "a\nb\nc\nd\ne";
    let listed = json!([{ "result": "ok", "success": true }, { "result": output, "error": "Command exited with code 3", "success": false }]);
    let cases = [
        (
            Agent::Copilot,
            "bash",
            json!({ "result": { "content": output }, "shellExecution": { "exitCode": 3 } }),
        ),
        (Agent::Copilot, "bash", json!({ "toolTelemetry": { "metrics": { "exit_code": 3 } } })),
        (
            Agent::Copilot,
            "read_bash",
            json!({ "result": { "content": "<exited with exit code 3>" } }),
        ),
        (
            Agent::Cline,
            "execute_command",
            json!({ "content": format!("[execute_command for 'make'] Result:\nCommand failed with exit code 3.\nOutput:\n{output}") }),
        ),
        (Agent::Cline, "run_commands", json!({ "content": listed })),
        (Agent::Cline, "run_commands", json!({ "content": listed.to_string() })),
        (
            Agent::Droid,
            "Execute",
            json!({ "content": format!("Error: Command failed (exit code: 3)\n{output}") }),
        ),
        (Agent::Devin, "exec", json!({ "content": "no\n\nExit code: 3" })),
        (
            Agent::Qwen,
            "run_shell_command",
            json!({ "output": "Output: no\nExit Code: 3\nSignal: (none)" }),
        ),
        (
            Agent::Antigravity,
            "run_command",
            json!({ "status": "DONE", "content": format!("Created At: 1\n\n\t\tThe command failed with exit code: 3\n{output}") }),
        ),
    ];
    for (agent, tool, result) in cases {
        assert_outcome(agent, tool, result, Outcome::of_exit(Some(3)));
    }
}

#[test]
fn output_that_mentions_a_status_is_no_failure() {
    let output = "job 7 ended with exit code 1";
    let passed = Outcome::of_exit(Some(0));
    assert_outcome(Agent::Pi, "bash", json!({ "content": "Exit code: 1" }), passed);
    assert_outcome(Agent::Droid, "Execute", json!({ "content": output }), UNKNOWN);
    assert_outcome(Agent::Copilot, "bash", json!({ "result": { "content": output } }), UNKNOWN);
    let said = "Command executed successfully (exit code 0).\nOutput:\nExit code: 1";
    assert_outcome(Agent::Cline, "execute_command", json!({ "content": said }), passed);
    let said = "The command completed successfully.\nOutput:\nExit code: 1";
    assert_outcome(
        Agent::Antigravity,
        "run_command",
        json!({ "status": "DONE", "content": said }),
        passed,
    );
}

#[test]
fn a_command_that_was_killed_failed() {
    let killed = json!({ "output": "Output: no\nExit Code: (none)\nSignal: 9" });
    assert_outcome(Agent::Gemini, "run_shell_command", killed.clone(), FAILED);
    assert_outcome(Agent::Qwen, "run_shell_command", killed, FAILED);
    let note = "shell tool terminated command after exceeding timeout 5 ms.";
    let output = format!("no\n\n<shell_metadata>\n{note}\n</shell_metadata>");
    assert_outcome(
        Agent::Opencode,
        "bash",
        json!({ "status": "completed", "output": output }),
        FAILED,
    );
}

#[test]
fn a_call_that_the_person_declined_did_not_fail() {
    let cancelled = "[Operation Cancelled] Reason: User did not allow tool call";
    let cases = [
        (
            Agent::Copilot,
            "bash",
            json!({ "success": false, "error": { "message": "The user rejected this tool call." } }),
        ),
        (Agent::Amp, "Bash", json!({ "run": { "status": "rejected-by-user" } })),
        (Agent::Cline, "execute_command", json!({ "content": "The user denied this operation." })),
        (
            Agent::Cline,
            "run_commands",
            json!({ "is_error": true, "content": r#"{"error":"Tool \"run_commands\" was denied by user"}"# }),
        ),
        (
            Agent::Droid,
            "Execute",
            json!({ "is_error": true, "content": "Error: Tool execution cancelled by user" }),
        ),
        (Agent::Pi, "bash", json!({ "isError": true, "content": "half\n\nCommand aborted" })),
        (
            Agent::Devin,
            "exec",
            json!({ "status": "failed", "content": "Canceled due to user interrupt" }),
        ),
        (Agent::Qwen, "run_shell_command", json!({ "error": cancelled })),
        (Agent::Gemini, "run_shell_command", json!({ "status": "cancelled", "error": cancelled })),
        (
            Agent::Opencode,
            "bash",
            json!({ "status": "error", "error": "The user rejected permission to use this specific tool call." }),
        ),
        (
            Agent::Opencode,
            "bash",
            json!({ "status": "completed", "output": "<metadata>\nUser aborted the command\n</metadata>" }),
        ),
        (
            Agent::Antigravity,
            "run_command",
            json!({ "status": "ERROR", "error": "user denied permission to run command" }),
        ),
        (Agent::Custom, "shell", json!({ "declined": true })),
    ];
    for (agent, tool, result) in cases {
        assert_outcome(agent, tool, result, Outcome::DECLINED);
    }
}
