//! Answers `handoff` with what another agent needs to take over, picked from the messages by rule.

use std::collections::HashMap;

use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_history::catalog;
use rookery_history::messages::{Messages, message_address};
use rookery_protocol::resume::{Excerpt, Handoff, HandoffRequest, OpenFailure};
use rookery_protocol::{Kind, text};
use rookery_sessions::address::Address;
use rookery_sessions::names;
use rookery_transcript::block::Entry;
use rookery_transcript::{Effect, Key};

use crate::render::handoff;
use crate::{Transcripts, session_info};

const EXCERPT_BYTES: usize = 8_000;
const CALL_BYTES: usize = 200;
const OUTPUT_BYTES: usize = 400;
const LAST_STEPS: usize = 5;
/// A shorter prompt is a greeting or a "go on". It is the goal only if no prompt is longer.
const MIN_GOAL_BYTES: usize = 20;
const PLANNING_TOOLS: &[&str] = &["todowrite", "write_todos", "update_plan", "exitplanmode"];
/// Arguments that may differ between two runs of the same command.
const VARYING_ARGUMENTS: &[&str] =
    &["description:", "timeout", "yield_time_ms:", "max_output_tokens:"];

struct Call {
    /// The same for a call that tries the same thing again.
    attempt: Key,
    line: String,
    failed: Option<bool>,
}

/// What has been picked from the messages so far.
#[derive(Default)]
struct Notes {
    prompts: Vec<Excerpt>,
    plan: Option<Excerpt>,
    last_reply: Option<Excerpt>,
    calls: HashMap<u32, Call>,
    order: Vec<u32>,
    /// Each with its position in the session.
    files: HashMap<String, (usize, String)>,
    /// Each with its position and its call's number.
    failures: HashMap<Key, (usize, u32, OpenFailure)>,
}

pub async fn handoff(
    transcripts: &Transcripts,
    asker: &QueryCaller,
    request: &HandoffRequest,
) -> Result<HandoffAnswer> {
    let mut tx = transcripts.db.snapshot(asker.caller.org).await?;
    let name = Address::parse(&request.session)?.session;
    let id = names::resolve(&mut tx, &asker.caller, name).await?;
    let session = catalog::session(&mut tx, &asker.caller, id).await?;
    transcripts.reads.note(&asker.caller, Action::Read, &[id]);
    let warnings = Vec::from_iter(session_info::parsing_warning(&mut tx, id).await?);
    let mut messages = Messages::of(&mut tx, id).await?;
    let mut notes = Notes::default();
    let short_id = &session.heading.address;
    for position in 0..messages.order.len() {
        if let Some((entry, text)) = messages.at(&mut tx, position).await?
            && !entry.superseded
        {
            notes.add_message(position, message_address(short_id, entry.number), entry, text);
        }
    }

    let Notes { mut prompts, plan, last_reply, calls, order, files, failures } = notes;
    let goal_index =
        prompts.iter().position(|prompt| prompt.text.len() >= MIN_GOAL_BYTES).unwrap_or(0);
    let goal = (!prompts.is_empty()).then(|| prompts.remove(goal_index));
    let step = |number: &u32| {
        let Call { line, failed, .. } = calls.get(number)?;
        let end = failed.map_or("no result", |failed| if failed { "failed" } else { "ok" });
        Some(Excerpt {
            address: message_address(short_id, *number),
            text: format!("[{end}] {line}"),
        })
    };
    let last_steps =
        order[order.len().saturating_sub(LAST_STEPS)..].iter().filter_map(step).collect();
    let root = session.heading.cwd.as_ref().map(|cwd| format!("{cwd}/")).unwrap_or_default();
    let mut files: Vec<_> = files.into_iter().map(|(path, edit)| (edit, path)).collect();
    files.sort();
    let file = |((_, address), path): ((usize, String), String)| Excerpt {
        address,
        text: path.strip_prefix(&root).unwrap_or(&path).into(),
    };
    let mut failures: Vec<_> = failures.into_values().collect();
    failures.sort_by_key(|(position, ..)| *position);
    let handoff = Handoff {
        scope: asker.scope,
        goal,
        instructions: prompts,
        files: files.into_iter().map(file).collect(),
        plan,
        last_reply,
        last_steps,
        open_failures: failures.into_iter().map(|(.., failure)| failure).collect(),
        session,
        warnings,
    };
    Ok(HandoffAnswer(handoff))
}

impl Notes {
    fn add_message(&mut self, position: usize, address: String, entry: &Entry, text: &str) {
        let text = text.trim();
        let excerpt = || {
            let cut = if text.len() > EXCERPT_BYTES { "…" } else { "" };
            let text = format!("{}{cut}", text::prefix(text, EXCERPT_BYTES));
            Excerpt { address: address.clone(), text }
        };
        for effect in &entry.effects {
            if let Effect::Edited { path } = effect {
                self.files.insert(path.clone(), (position, address.clone()));
            }
        }
        match entry.kind {
            Kind::User if !text.is_empty() => self.prompts.push(excerpt()),
            Kind::Assistant if !text.is_empty() => self.last_reply = Some(excerpt()),
            Kind::ToolCall => {
                let tool = entry.tool.as_deref().unwrap_or("tool");
                if PLANNING_TOOLS.iter().any(|name| name.eq_ignore_ascii_case(tool)) {
                    self.plan = Some(excerpt());
                }
                // A command is all of its lines; any other call starts with what it acts on.
                let lines = if entry.effects.contains(&Effect::Ran) { usize::MAX } else { 1 };
                let matters =
                    |line: &&str| !VARYING_ARGUMENTS.iter().any(|start| line.starts_with(start));
                let what = text.lines().filter(matters).take(lines).collect::<Vec<_>>().join("\n");
                let attempt = Key::of(&[tool.as_bytes(), what.as_bytes()]);
                let line = text::one_line(&format!("{tool}: {what}"), CALL_BYTES);
                self.calls.insert(entry.number, Call { attempt, line, failed: None });
                self.order.push(entry.number);
            }
            Kind::ToolResult => self.add_result(position, address, entry, text),
            _ => {}
        }
    }

    fn add_result(&mut self, position: usize, address: String, result: &Entry, text: &str) {
        let Some(number) = result.call else { return };
        let Some(call) = self.calls.get_mut(&number) else { return };
        *call.failed.get_or_insert(false) |= result.outcome.failed;
        if result.outcome.failed {
            let from = text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES));
            let output = format!("{}{}", if from > 0 { "…" } else { "" }, &text[from..]);
            let exit_code = result.outcome.exit_code;
            let line = call.line.clone();
            let failure = OpenFailure { address, call: line, exit_code, output };
            self.failures.insert(call.attempt, (position, number, failure));
        } else if self.failures.get(&call.attempt).is_some_and(|(_, failed, _)| *failed != number) {
            self.failures.remove(&call.attempt);
        }
    }
}

pub struct HandoffAnswer(Handoff);

impl Answer for HandoffAnswer {
    type Json = Handoff;

    fn into_json(self) -> Handoff {
        self.0
    }

    fn into_text(self, writer: TextWriter) -> String {
        handoff::brief(&self.0, writer)
    }

    fn is_complete(&self) -> bool {
        self.0.warnings.is_empty()
    }
}
