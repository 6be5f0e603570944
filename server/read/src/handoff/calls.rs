//! Follows a session's tool calls, to tell how each ended and which failures are still open.

use std::collections::HashMap;

use rookery_history::messages::message_address;
use rookery_protocol::resume::{Excerpt, OpenFailure};
use rookery_protocol::text;
use rookery_transcript::block::Entry;
use rookery_transcript::{Effect, Outcome};

use super::attempt::{Attempt, Failure};

const CALL_BYTES: usize = 200;
const OUTPUT_BYTES: usize = 400;
/// Each result is compared with this many of the latest open failures.
const MAX_COMPARED: usize = 256;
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

struct Call {
    number: u32,
    line: String,
    attempt: Attempt,
    /// The call that started the command which this one asks after.
    polls: Option<usize>,
    outcome: Option<Outcome>,
    is_running: bool,
}

#[derive(Default)]
pub struct Calls {
    calls: Vec<Call>,
    by_number: HashMap<u32, usize>,
    /// The call that started each command which went on, by the harness's id for it.
    running: HashMap<String, usize>,
    last_answered: Option<usize>,
    /// Oldest first, each with the index of its call.
    failures: Vec<(usize, Failure, OpenFailure)>,
}

impl Calls {
    pub fn add_call(&mut self, entry: &Entry, text: &str) {
        let tool = entry.tool.as_deref().unwrap_or("tool");
        let is_command = entry.effects.contains(&Effect::Ran);
        // A command is all of its lines; any other call starts with what it acts on.
        let lines =
            text.lines().filter(|line| !OPTIONS.iter().any(|start| line.starts_with(start)));
        let what = Vec::from_iter(lines.take(if is_command { usize::MAX } else { 1 })).join("\n");
        let polled = |line: &str| {
            self.running.get(POLL_ARGUMENTS.iter().find_map(|name| line.strip_prefix(name))?)
        };
        let polls = text.lines().filter(|_| !is_command).find_map(polled).copied();
        self.by_number.insert(entry.number, self.calls.len());
        self.calls.push(Call {
            number: entry.number,
            line: text::one_line(&format!("{tool}: {what}"), CALL_BYTES),
            attempt: Attempt::of(entry, text, &what),
            polls,
            outcome: None,
            is_running: false,
        });
    }

    pub fn add_result(&mut self, address: String, result: &Entry, text: &str) {
        let Some(&index) = result.call.and_then(|number| self.by_number.get(&number)) else {
            return;
        };
        let outcome = result.outcome;
        let running = running_id(text).filter(|_| outcome == Outcome::default());
        self.last_answered = Some(index);
        let call = &mut self.calls[index];
        call.outcome = call.outcome.filter(|earlier| earlier.failed).or(Some(outcome));
        call.is_running = running.is_some();
        let started_by = call.polls.unwrap_or(index);
        // Without a status, a poll's result tells of the poll and not of the command.
        let is_undecided =
            call.polls.is_some() && outcome.exit_code.is_none() && !text.starts_with("Script");
        if let Some(id) = running {
            self.running.insert(id.into(), started_by);
        } else if !outcome.declined && !is_undecided {
            let first = &mut self.calls[started_by];
            first.outcome = first.outcome.filter(|earlier| earlier.failed).or(Some(outcome));
            first.is_running = false;
            self.end(started_by, address, outcome, text);
        }
    }

    fn end(&mut self, index: usize, address: String, outcome: Outcome, output: &str) {
        let call = &self.calls[index];
        let ended = call.attempt.ended(outcome, output);
        let mut recent = self.failures.split_off(self.failures.len().saturating_sub(MAX_COMPARED));
        recent.retain_mut(|(failed, failure, _)| match (*failed).cmp(&index) {
            std::cmp::Ordering::Less => !failure.is_settled_by(&ended),
            std::cmp::Ordering::Equal => !outcome.failed,
            std::cmp::Ordering::Greater => true,
        });
        self.failures.append(&mut recent);
        if outcome.failed {
            let from = output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES));
            let shown = OpenFailure {
                address,
                call: call.line.clone(),
                exit_code: outcome.exit_code,
                output: format!("{}{}", if from > 0 { "…" } else { "" }, &output[from..]),
            };
            self.failures.push((index, Failure::new(&call.attempt, outcome, output), shown));
        }
    }

    /// The call that got a result last, on one line.
    pub fn last_answered(&self) -> Option<&str> {
        Some(&self.calls[self.last_answered?].line)
    }

    pub fn last_steps(&self, count: usize, session: &str) -> Vec<Excerpt> {
        let step = |call: &Call| {
            let end = match call.outcome {
                None => "no result",
                Some(Outcome { failed: true, .. }) => "failed",
                Some(Outcome { declined: true, .. }) => "declined",
                Some(_) if call.is_running => "running",
                Some(_) => "ok",
            };
            let address = message_address(session, call.number);
            Excerpt { address, text: format!("[{end}] {}", call.line) }
        };
        self.calls[self.calls.len().saturating_sub(count)..].iter().map(step).collect()
    }

    pub fn open_failures(self) -> Vec<OpenFailure> {
        self.failures.into_iter().map(|(.., shown)| shown).collect()
    }
}

fn running_id(result: &str) -> Option<&str> {
    let header = text::prefix(result, HEADER_BYTES);
    let (_, rest) = RUNNING_NOTES.iter().find_map(|note| header.split_once(note))?;
    rest.split(|character: char| !character.is_alphanumeric()).next()
}
