//! Follows a session's tool calls, to tell how each ended and which failures are still open.

use std::collections::HashMap;

use rookery_history::messages::message_address;
use rookery_protocol::resume::{Excerpt, OpenFailure};
use rookery_protocol::text;
use rookery_transcript::block::Entry;
use rookery_transcript::{Effect, Outcome, commands};

use super::attempt::{Attempt, Failure};

const CALL_BYTES: usize = 200;
const OUTPUT_BYTES: usize = 400;
/// Each result is compared with this many of the latest open failures.
const MAX_COMPARED: usize = 256;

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
        let lines = commands::without_options(text);
        let what = Vec::from_iter(lines.take(if is_command { usize::MAX } else { 1 })).join("\n");
        let polled = commands::polled_id(text).filter(|_| !is_command);
        let polls = polled.and_then(|id| self.running.get(id)).copied();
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
        let running = commands::running_id(text).filter(|_| outcome == Outcome::default());
        self.last_answered = Some(index);
        let call = &mut self.calls[index];
        call.outcome = call.outcome.filter(|earlier| earlier.failed).or(Some(outcome));
        call.is_running = running.is_some();
        let started_by = call.polls.unwrap_or(index);
        let is_undecided = call.polls.is_some() && !commands::poll_shows_end(outcome, text);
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
