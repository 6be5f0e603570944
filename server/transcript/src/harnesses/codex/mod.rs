//! Codex: `~/.codex/sessions/<date>/rollout-*.jsonl`.
//!
//! A rollout interleaves the model's history (`response_item`) with events for the user interface
//! (`event_msg`). The earliest rollouts hold only the history, without an envelope.

mod answers;
mod events;
mod inherited;
mod location;
mod messages;
mod output;
mod script;
mod tools;
mod turns;
mod usage;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::Facts;
use crate::context::Context;
use crate::duplicates::Side;
use crate::facts::update;
use crate::json::Json;
use crate::lines::{LineItem, Lines};
use crate::text::{label, path};

pub use script::script_commands;
pub use turns::{HistoryBase, HistoryEnd};

#[derive(Default, Serialize, Deserialize)]
pub struct Codex {
    /// The id in the first header, which is the one that names the file.
    thread_id: Option<String>,
    inherited: inherited::InheritedHistory,
    location: location::Location,
    tools: tools::Tools,
    usage: usage::Usage,
    turns: turns::Turns,
    /// The id of the file itself, if a revert began it.
    continuation_id: Option<String>,
}

impl Codex {
    /// For one of the files of a thread that was reverted.
    pub fn of_rollout(continuation_id: Option<&str>, end: Option<HistoryEnd>) -> Self {
        let mut codex =
            Self { continuation_id: continuation_id.and_then(label), ..Self::default() };
        codex.turns.end = end;
        codex
    }

    pub fn read(&mut self, record: Json, cx: &mut Context) {
        let payload = record.get("payload");
        let ordinal = record.get("ordinal").number();
        cx.set_time(record.get("timestamp").time());
        cx.copied = self.inherited.covers(ordinal, cx.time, payload);
        let kind = record.get("type").name();
        self.location.observe(kind, payload, cx);
        self.usage.observe(kind, payload, cx);
        match kind {
            "response_item" => self.history_item(payload, cx),
            "event_msg" => self.event(payload, cx),
            "session_meta" => self.header(payload, cx),
            "turn_context" => {
                update(&mut cx.session.facts.model, payload.get("model").name());
                self.enter(payload.get("cwd"), cx);
            }
            "token_usage_record" => self.usage.record(payload, cx),
            "compacted" => {
                let key = cx.key_by_time("compacted");
                let summary =
                    Some(payload.get("message").text()).filter(|summary| !summary.is_empty());
                cx.add_message(key, Kind::System, summary.unwrap_or("[compacted]".into()));
            }
            "world_state" | "inter_agent_communication_metadata" => {}
            "" if record.get("record_type").exists() => {}
            "" if record.get("id").exists() && !record.get("role").exists() => {
                self.header(record, cx)
            }
            other if payload.exists() => cx.count_unknown(&[other]),
            _ => self.history_item(record, cx),
        }
        let is_prompt = cx.has_added_prompt() && !messages::is_shell_escape(payload);
        self.turns.note(record, is_prompt, cx);
    }

    fn header(&mut self, meta: Json, cx: &mut Context) {
        let id = label(meta.get("id").name()).unwrap_or_default();
        let facts = &mut cx.session.facts;
        match &self.thread_id {
            Some(own) if *own != id => return self.inherited.foreign_header(&id, cx),
            Some(_) => {}
            None => {
                let spawn = meta.get("source").get("subagent").get("thread_spawn");
                let parent = meta.get("parent_thread_id").or(spawn.get("parent_thread_id"));
                facts.parent = label(parent.name());
                cx.session.is_subagent |= meta.get("source").get("subagent").exists();
                // After a revert, the base is an earlier file of the same thread.
                let base = Some(meta.get("history_base").get("thread_id"));
                let base = base.filter(|_| self.continuation_id.is_none()).unwrap_or_default();
                facts.forked_from = label(meta.get("forked_from_id").or(base).name());
                facts.born_at = facts.born_at.or(meta.get("timestamp").time());
                self.inherited = inherited::InheritedHistory::new(meta);
                self.thread_id = Some(id);
            }
        }
        let git = meta.get("git");
        self.location.header(meta, facts);
        facts.remote = facts.remote.take().or_else(|| path(&git.get("repository_url").text()));
        update(&mut facts.version, meta.get("cli_version").name());
        self.tools.itemized |= meta.get("history_mode").name() == "paginated";
        self.enter(meta.get("cwd"), cx);
    }

    fn enter(&mut self, directory: Json, cx: &mut Context) {
        if let Some(directory) = path(&directory.text()) {
            cx.session.facts.cwd.get_or_insert_with(|| directory.clone());
            self.tools.cwd = Some(directory);
        }
    }

    fn history_item(&mut self, item: Json, cx: &mut Context) {
        // A reply is known by its session's id and the running total of tokens. After a revert that
        // total may repeat an undone reply's. Until the model answers, it repeats the last kept one.
        let is_from_model = !matches!(item.get("role").name(), "user" | "developer" | "system");
        if let Some(id) = self.continuation_id.as_ref().filter(|_| is_from_model) {
            cx.session.id.clone_from(id);
        }
        match item.get("type").name() {
            "message" => messages::message(item, cx),
            "" if item.get("role").exists() => messages::message(item, cx),
            "reasoning" => {
                let key = cx.key("reasoning", item.get("id"), item);
                messages::thinking(
                    Side::History,
                    key,
                    [item.get("summary"), item.get("content")],
                    cx,
                );
            }
            "agent_message" => messages::between_agents(item, cx),
            "function_call" | "custom_tool_call" | "local_shell_call" | "tool_search_call" => {
                self.tools.call(item, cx);
            }
            "function_call_output"
            | "custom_tool_call_output"
            | "local_shell_call_output"
            | "tool_search_output" => self.tools.output(item, cx),
            "web_search_call" => events::web_search(Side::History, item, cx),
            "additional_tools" | "compaction" | "compaction_summary" | "context_compaction"
            | "ghost_snapshot" => {}
            other => cx.count_unknown(&["response_item", other]),
        }
    }
}

/// Reads a session's lines of `session_index.jsonl`.
pub fn metadata(bytes: &[u8]) -> Facts {
    let mut facts = Facts::default();
    let mut visit = |_, found: LineItem<'_>| {
        if let LineItem::Record(entry, _) = found {
            update(&mut facts.title, &entry.get("thread_name").text());
        }
    };
    let mut lines = Lines::default();
    lines.feed(bytes, &mut visit);
    lines.finish(&mut visit);
    facts
}
