//! Reads a stored call back as the command that it ran, and follows a command that outlives its call.

use rookery_protocol::text;

use crate::{Outcome, script_commands};

/// A result says within this many bytes that its command goes on.
const HEADER_BYTES: usize = 256;
/// What comes before the id of a command that outlives its call.
const RUNNING_NOTES: &[&str] = &[
    "Process running with session ID ",
    "Script running with cell ID ",
    "Command running in background with ID: ",
    "moved to the background (ID: ",
];
/// The arguments by which a later call asks after such a command.
const POLL_ARGUMENTS: &[&str] = &["session_id: ", "cell_id: ", "task_id: ", "bash_id: "];
/// How the lines start that hold a call's options, below its command.
const OPTIONS: &[&str] = &[
    "dangerouslyDisableSandbox:",
    "description:",
    "justification:",
    "login:",
    "max_output_tokens:",
    "prefix_rule:",
    "run_in_background:",
    "sandbox_permissions:",
    "timeout:",
    "timeout_ms:",
    "tty:",
    "yield_time_ms:",
];

/// The lines of a call, without those that hold its options.
pub fn without_options(call: &str) -> impl Iterator<Item = &str> {
    call.lines().filter(|line| !OPTIONS.iter().any(|start| line.starts_with(start)))
}

/// Whether the call is one of Codex's programs, whose status is not that of the commands in it.
pub fn is_program(tool: &str, call: &str) -> bool {
    tool == "exec" && call.contains("tools.")
}

/// The shell script that a call ran.
pub fn script(tool: &str, call: &str) -> String {
    match is_program(tool, call) {
        true => script_commands(call).join("\n"),
        false => Vec::from_iter(without_options(call)).join("\n"),
    }
}

/// The id of the running command that a call asks after.
pub fn polled_id(call: &str) -> Option<&str> {
    call.lines().find_map(|line| POLL_ARGUMENTS.iter().find_map(|name| line.strip_prefix(name)))
}

/// Without a status, a poll's result tells of the poll and not of the command.
pub fn poll_shows_end(outcome: Outcome, result: &str) -> bool {
    outcome.exit_code.is_some() || result.starts_with("Script")
}

/// The id under which a result says that its command goes on.
pub fn running_id(result: &str) -> Option<&str> {
    let header = text::prefix(result, HEADER_BYTES);
    let (_, rest) = RUNNING_NOTES.iter().find_map(|note| header.split_once(note))?;
    rest.split(|character: char| !character.is_alphanumeric()).next()
}
