//! GitHub Copilot CLI. A subagent's events lie among its parent's.

mod tools;
mod usage;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::chat;
use crate::context::Context;
use crate::duplicates::Side;
use crate::facts::update;
use crate::json::Json;
use crate::tool::{ToolInput, content_text};
use usage::Usage;

/// Families of events in which those not read below hold no conversation, or only repeat it.
const IGNORED_TYPES: &[&str] = &[
    "session.",
    "hook.",
    "subagent.",
    "permission.",
    "assistant.turn_",
    "system.message",
    "external_tool.",
    "tool_search.",
    "tool.execution_p",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Copilot {
    usage: Usage,
}

impl Copilot {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        cx.set_time(record.get("timestamp").time());
        let name = record.get("type").name();
        let data = record.get("data");
        let key = cx.key(name, record.get("id"), data);
        let text = content_text(data.get("content"));
        let source = data.get("source").name();
        let is_subagent = record.get("agentId").or(data.get("parentToolCallId")).exists()
            || source.starts_with("agent-");
        match name {
            "session.start" | "session.resume" => {
                read_context(data.get("context"), cx);
                select_model(data.get("selectedModel"), cx);
                update(&mut cx.session.facts.version, &data.get("copilotVersion").text());
                self.usage.start_run();
            }
            "session.context_changed" if !is_subagent => read_context(data, cx),
            "session.model_change" | "session.auto_mode_resolved" if !is_subagent => {
                select_model(data.get("newModel").or(data.get("chosenModel")), cx)
            }
            "session.title_changed" => cx.read_facts(data),
            "user.message" if is_subagent => cx.add_message(key, Kind::AgentMessage, text),
            "user.message"
                if source.starts_with("skill") || data.get("isAutopilotContinuation").is_true() =>
            {
                cx.add_message(key, Kind::Injected, text)
            }
            // Schedules, hooks and the harness's own nudges each name themselves as the source.
            "user.message" if !matches!(source, "" | "user") => {
                chat::prompt_by(Kind::Injected, key, &text, chat::REMINDERS, cx)
            }
            "user.message" => chat::plain_prompt(key, &text, cx),
            "assistant.message" => {
                let thinking = data.get("reasoningText").text();
                cx.add_message_once(Side::History, key.part("thinking"), Kind::Thinking, thinking);
                if is_subagent {
                    cx.add_message(key, Kind::AgentMessage, text);
                } else {
                    cx.set_model(data.get("model"));
                    cx.add_message(key, Kind::Assistant, text);
                }
                self.usage.message(key, data, cx);
            }
            "assistant.reasoning" => cx.add_message_once(Side::Event, key, Kind::Thinking, text),
            "tool.execution_start" | "tool.user_requested" => {
                let arguments = data.get("arguments");
                if name == "tool.user_requested" {
                    chat::typed_command(key, &ToolInput::shell(arguments.get("command")).text, cx);
                }
                let tool = data.get("toolName").name();
                chat::call(key, data.get("toolCallId").name(), tool, arguments, cx);
            }
            "tool.execution_complete" => tools::result(key, data, cx),
            "permission.completed" => tools::permission(key, data, cx),
            "system.notification" | "skill.invoked" => cx.add_message(key, Kind::Injected, text),
            "session.info"
            | "session.warning"
            | "session.error"
            | "session.compaction_complete"
            | "session.handoff"
            | "session.schedule_created"
            | "abort" => {
                let reported = ["message", "summaryContent", "summary", "prompt", "reason"]
                    .into_iter()
                    .map(|field| data.get(field))
                    .fold(Json::default(), Json::or);
                cx.add_message(key, Kind::System, reported.text());
                self.usage.compaction(key, data.get("compactionTokensUsed"), cx);
                // A rewind loads the session again.
                if data.get("infoType").name() == "rewind" {
                    self.usage.start_run();
                }
            }
            "session.usage_record" => self.usage.record(key, data.get("usage"), cx),
            "session.shutdown" => self.usage.shutdown(key, data, cx),
            _ if IGNORED_TYPES.iter().any(|family| name.starts_with(family)) => {}
            _ => cx.count_unknown(&[name]),
        }
    }
}

fn read_context(context: Json, cx: &mut Context) {
    // A folder outside any repository has no branch.
    if context.get("cwd").exists() && !context.get("pendingGitContext").is_true() {
        cx.session.facts.branch = None;
    }
    cx.read_facts(context);
    let host = context.get("repositoryHost").name();
    // The session's remote is that of its first folder.
    if !host.is_empty() && cx.session.facts.directory == cx.session.facts.cwd {
        let repository = context.get("repository").name();
        update(&mut cx.session.facts.remote, &format!("https://{host}/{repository}"));
    }
}

fn select_model(model: Json, cx: &mut Context) {
    if model.name() != "auto" {
        cx.set_model(model);
    }
}
