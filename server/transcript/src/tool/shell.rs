//! Reads what a stored message says about a shell command.
//!
//! A block keeps a command, its options and a result's header only as text. The parsers write that
//! text with the constants here, so that no other crate needs to know its layout.

use rookery_protocol::Kind;
use rookery_protocol::text::prefix;

use crate::block::Entry;
use crate::{Effect, Outcome};

/// Starts the line that says where a command ran.
pub const WORKDIR_LINE: &str = "workdir: ";
/// Starts the line by which Codex says that a command outlives its call.
pub const STILL_RUNNING_LINE: &str = "Process running with session ID ";
/// The argument by which a later call polls such a command.
pub const PROCESS_ARGUMENT: &str = "session_id";
/// A result's header ends within this many bytes. What follows is the command's own output.
const RESULT_HEADER_BYTES: usize = 256;

/// One step in the life of a shell command.
#[derive(Debug, PartialEq)]
pub enum ShellEvent {
    /// A call that starts a command.
    Command(ShellCommand),
    /// A call that asks after a command which outlived its own call.
    Poll { process: ProcessId },
    /// The result of the call with this number, whichever tool was called.
    Result { call: u32, outcome: Outcome, still_running: Option<ProcessId> },
}

/// The harness's id for a command that is still running.
#[derive(Debug, PartialEq)]
pub struct ProcessId(String);

/// A command and the options of its call.
#[derive(Debug, PartialEq)]
pub struct ShellCommand(String);

impl ShellEvent {
    /// Returns `None` for a message that can be no such step.
    pub fn of(entry: &Entry, text: &str) -> Option<Self> {
        if entry.effects.contains(&Effect::Ran) {
            return Some(Self::Command(ShellCommand(text.into())));
        }
        if let Some(call) = entry.call {
            let mut header = prefix(text, RESULT_HEADER_BYTES).lines();
            let process = header.find_map(|line| line.strip_prefix(STILL_RUNNING_LINE));
            let process = process.filter(|_| entry.outcome.exit_code.is_none());
            let still_running = process.map(|id| ProcessId(id.into()));
            return Some(Self::Result { call, outcome: entry.outcome, still_running });
        }
        if entry.kind != Kind::ToolCall {
            return None;
        }
        let id = text
            .lines()
            .find_map(|line| line.strip_prefix(PROCESS_ARGUMENT)?.strip_prefix(": "))?;
        Some(Self::Poll { process: ProcessId(id.into()) })
    }
}

impl ShellCommand {
    /// Whether the call runs `command`, and names no other folder than `cwd` to run it in.
    ///
    /// The stored text does not mark where a command of several lines ends and its options begin.
    /// So any whole lines that follow `command` are taken to be options.
    pub fn runs(&self, command: &str, cwd: &str) -> bool {
        let Some(options) = self.0.trim_start().strip_prefix(command) else { return false };
        let ends_its_line =
            options.trim_start_matches(' ').lines().next().is_none_or(str::is_empty);
        let mut folders = options.lines().filter_map(|line| line.strip_prefix(WORKDIR_LINE));
        ends_its_line && folders.all(|folder| [".", cwd].contains(&folder.trim_end_matches('/')))
    }
}
