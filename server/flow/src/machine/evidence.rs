//! Decides whether an armed validation passed, from what hooks saw and what the transcript shows.

use rookery_protocol::flow::calls::Observation;
use rookery_protocol::flow::{Flow, Observed, Validation};
use rookery_protocol::{Code, Kind, Problem, text};
use rookery_transcript::block::Entry;
use rookery_transcript::{Outcome, ProcessId, ShellEvent};

use super::derived::active_mut;

/// How much of a call is kept beyond the length of the armed command, for the call's options.
const OPTIONS_BYTES: usize = 4096;

/// What the archived transcript shows of the first shell command after arming.
#[derive(Debug, PartialEq)]
pub struct ArchivedCommand {
    /// The address of the message that tells how it ended.
    pub address: String,
    pub is_armed_command: bool,
    pub exit_code: Option<i32>,
    pub failed: bool,
}

/// Flow's answers start a line with this, so a transcript shows where a validation was armed.
pub fn armed_marker(validation: &str) -> String {
    format!("armed {validation}:")
}

/// Takes one session's messages, newest first, until it reaches the call that armed a validation.
pub struct TranscriptScan<'a> {
    armed: &'a Validation,
    marker: String,
    arming_call: Option<u32>,
    is_done: bool,
    /// Each with the number of its message, newest first.
    events: Vec<(u32, ShellEvent)>,
}

impl<'a> TranscriptScan<'a> {
    pub fn new(armed: &'a Validation) -> Self {
        let marker = armed_marker(&armed.id);
        Self { armed, marker, arming_call: None, is_done: false, events: Vec::new() }
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn visit(&mut self, entry: &Entry, text: &str) {
        // A retry can repeat the arming after the command has run. The scan then goes further back.
        let is_command = |(_, event): &(u32, ShellEvent)| matches!(event, ShellEvent::Command(_));
        if Some(entry.number) == self.arming_call && self.events.iter().any(is_command) {
            self.is_done = true;
            return;
        }
        let Some(tool) = &entry.tool else { return };
        let is_arming = tool.ends_with("flow_validation_start") && entry.kind == Kind::ToolResult;
        if is_arming && text.contains(&self.marker) {
            self.arming_call = entry.call;
        } else if !entry.superseded {
            let text = text::prefix(text, self.armed.command.len() + OPTIONS_BYTES);
            self.events.extend(ShellEvent::of(entry, text).map(|event| (entry.number, event)));
        }
    }

    /// The first command after arming, if it has ended. `session` is the session's short id.
    pub fn first_command(&self, session: &str, cwd: &str) -> Option<ArchivedCommand> {
        if !self.is_done {
            return None;
        }
        let (call, command) = self.oldest_first().find_map(|(number, event)| match event {
            ShellEvent::Command(command) => Some((*number, command)),
            _ => None,
        })?;
        let (number, outcome) = match self.result_of(call)? {
            (_, _, Some(process)) => self.exit_of(process)?,
            (number, outcome, None) => (number, outcome),
        };
        Some(ArchivedCommand {
            address: format!("{session}/{number}"),
            // Codex's hooks do not say where a command runs, so the folder is checked here.
            is_armed_command: command.runs(&self.armed.command, cwd),
            exit_code: outcome.exit_code,
            failed: !outcome.succeeded(),
        })
    }

    fn oldest_first(&self) -> impl Iterator<Item = &(u32, ShellEvent)> {
        self.events.iter().rev()
    }

    /// The call's newest result: its number, its outcome, and the process that it left running.
    fn result_of(&self, wanted: u32) -> Option<(u32, Outcome, Option<&ProcessId>)> {
        self.events.iter().find_map(|(number, event)| match event {
            ShellEvent::Result { call, outcome, still_running } if *call == wanted => {
                Some((*number, *outcome, still_running.as_ref()))
            }
            _ => None,
        })
    }

    /// The result of the first poll that saw the process exit.
    fn exit_of(&self, wanted: &ProcessId) -> Option<(u32, Outcome)> {
        self.oldest_first()
            .filter(|(_, event)| matches!(event, ShellEvent::Poll { process } if process == wanted))
            .filter_map(|(poll, _)| self.result_of(*poll))
            .find_map(|(number, outcome, _)| outcome.exit_code.map(|_| (number, outcome)))
    }
}

/// Records how the armed validation ended, within the revision that armed it.
///
/// A pass always needs the archive. So does a failure, until the device's last try.
pub fn observe(
    flow: &mut Flow,
    seen: &Observation,
    archived: Option<ArchivedCommand>,
) -> Result<(), Problem> {
    let latest = active_mut(flow).and_then(|run| run.validations.last_mut());
    let Some(armed) =
        latest.filter(|latest| latest.id == seen.validation && latest.outcome == Observed::Armed)
    else {
        return Ok(());
    };
    let codes = [seen.exit_code, archived.as_ref().and_then(|command| command.exit_code)];
    let exit_code = codes.into_iter().flatten().max_by_key(|code| *code != 0);
    armed.outcome = match &archived {
        None if !seen.is_last_try => return Err(not_archived_yet()),
        _ if !seen.is_armed_command => Observed::Mismatched,
        Some(command) if !command.is_armed_command => Observed::Mismatched,
        _ if exit_code.is_some_and(|code| code != 0) => Observed::Failed,
        None => return Err(not_archived_yet()),
        Some(command) if command.failed || exit_code.is_none() || !seen.is_complete => {
            Observed::Incomplete
        }
        Some(_) if seen.digest.as_ref() != Some(&armed.digest) => Observed::Stale,
        Some(_) => Observed::Passed,
    };
    armed.exit_code = exit_code;
    armed.output = archived.map(|command| command.address);
    Ok(())
}

fn not_archived_yet() -> Problem {
    Code::Conflict.because(
        "the validation's output has not reached the archive yet",
        "call again shortly, as nothing is lost; `rookery status` shows what holds the upload up",
    )
}
