//! Answers `handoff` with what another agent needs to take over, picked from the messages by rule.

mod attempt;
mod calls;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_history::catalog;
use rookery_history::messages::{Messages, message_address};
use rookery_protocol::resume::{Excerpt, Handoff, HandoffRequest};
use rookery_protocol::{Kind, text};
use rookery_sessions::address::Address;
use rookery_sessions::names;
use rookery_transcript::Effect;
use rookery_transcript::block::Entry;

use self::calls::Calls;
use crate::render::handoff;
use crate::{Transcripts, session_info};

const EXCERPT_BYTES: usize = 8_000;
const LAST_STEPS: usize = 5;
/// A shorter prompt is a greeting or a "go on". It is the goal only if no prompt is longer.
const MIN_GOAL_BYTES: usize = 20;
const PLANNING_TOOLS: &[&str] = &["todowrite", "write_todos", "update_plan", "exitplanmode"];

struct Prompt {
    excerpt: Excerpt,
    /// A person typed it in answer to a question, or when declining a call.
    is_answer: bool,
}

/// What has been picked from the messages so far.
#[derive(Default)]
struct Notes {
    prompts: Vec<Prompt>,
    plan: Option<Excerpt>,
    last_reply: Option<Excerpt>,
    calls: Calls,
    is_subagent: bool,
    /// Each with its position in the session.
    files: HashMap<String, (usize, String)>,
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
    let mut notes =
        Notes { is_subagent: session.heading.parent_session_id.is_some(), ..Notes::default() };
    let short_id = &session.heading.address;
    for position in 0..messages.order.len() {
        if let Some((entry, text)) = messages.at(&mut tx, position).await?
            && !entry.superseded
        {
            notes.add_message(position, message_address(short_id, entry.number), entry, text);
        }
    }

    let Notes { mut prompts, plan, last_reply, calls, files, .. } = notes;
    let is_goal =
        |prompt: &Prompt| !prompt.is_answer && prompt.excerpt.text.len() >= MIN_GOAL_BYTES;
    let goal_index = prompts.iter().position(is_goal);
    let goal_index = goal_index.or_else(|| prompts.iter().position(|prompt| !prompt.is_answer));
    let goal = goal_index.map(|index| prompts.remove(index).excerpt);
    let root = session.heading.cwd.as_ref().map(|cwd| format!("{cwd}/")).unwrap_or_default();
    let mut files: Vec<_> = files.into_iter().map(|(path, edit)| (edit, path)).collect();
    files.sort();
    let file = |((_, address), path): ((usize, String), String)| Excerpt {
        address,
        text: path.strip_prefix(&root).unwrap_or(&path).into(),
    };
    let handoff = Handoff {
        scope: asker.scope,
        goal,
        instructions: prompts.into_iter().map(|prompt| prompt.excerpt).collect(),
        files: files.into_iter().map(file).collect(),
        plan,
        last_reply,
        last_steps: calls.last_steps(LAST_STEPS, short_id),
        open_failures: calls.open_failures(),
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
            Kind::User | Kind::AgentMessage if self.is_subagent && entry.copied => {}
            Kind::User if !text.is_empty() => {
                let is_answer = entry.tool.is_some();
                let mut excerpt = excerpt();
                // An answer says little without what it answers.
                if let Some(call) = self.calls.last_answered().filter(|_| is_answer) {
                    excerpt.text += &format!("\n(in answer to {call})");
                }
                self.prompts.push(Prompt { excerpt, is_answer });
            }
            // What a subagent was told, or the plan that a session was started with.
            Kind::AgentMessage if self.is_subagent || self.last_reply.is_none() => {
                self.prompts.push(Prompt { excerpt: excerpt(), is_answer: false });
            }
            Kind::Assistant if !text.is_empty() => self.last_reply = Some(excerpt()),
            Kind::ToolCall => {
                let tool = entry.tool.as_deref().unwrap_or("tool");
                if PLANNING_TOOLS.iter().any(|name| name.eq_ignore_ascii_case(tool)) {
                    self.plan = Some(excerpt());
                }
                self.calls.add_call(entry, text);
            }
            Kind::ToolResult => self.calls.add_result(address, entry, text),
            _ => {}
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
