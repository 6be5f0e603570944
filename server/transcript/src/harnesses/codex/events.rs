//! Codex's events. Most repeat the history, but what a script did is recorded only here.
//!
//! Older releases have a type of event for each thing; current ones wrap an item in
//! `item_completed`. The two name their fields almost alike.

use rookery_protocol::Kind;

use super::{Codex, messages, output};
use crate::Outcome;
use crate::context::Context;
use crate::duplicates::Side;
use crate::facts::update;
use crate::json::Json;
use crate::text::push_line;
use crate::tool::shell::WORKDIR_LINE;
use crate::tool::{ToolInput, content_text, value_text};

/// Events and items that hold nothing of the conversation, or only repeat it.
const IGNORED_TYPES: &[&str] = &[
    "task_complete",
    "turn_complete",
    "thread_settings_applied",
    "context_compacted",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "exited_review_mode",
    "exec_command_begin",
    "item_started",
    "mcp_tool_call_begin",
    "patch_apply_begin",
    "view_image_tool_call",
    "CollabAgentToolCall",
    "ContextCompaction",
    "DynamicToolCall",
    "EnteredReviewMode",
    "ExitedReviewMode",
    "HookPrompt",
    "ImageView",
    "Plan",
];

impl Codex {
    pub(super) fn event(&mut self, payload: Json, cx: &mut Context) {
        let is_item = payload.get("type").name() == "item_completed";
        let event = if is_item { payload.get("item") } else { payload };
        let name = event.get("type").name();
        let text = event.get("message").or(event.get("content")).or(event.get("text"));
        match name {
            "token_count" => self.usage.event(event.get("info"), cx),
            "task_started" | "turn_started" => {
                cx.session.duplicates.clear();
                self.turns.begin(cx);
            }
            "user_message" | "UserMessage" => {
                let key = cx.key(name, event.get("id"), text);
                messages::prompt(Side::Event, key, text, Json::default(), cx);
            }
            "agent_message" | "AgentMessage" => {
                let key = cx.key(name, event.get("id"), text);
                cx.add_message_once(Side::Event, key, Kind::Assistant, content_text(text));
            }
            "agent_reasoning" | "agent_reasoning_raw_content" | "Reasoning" => {
                let key = cx.key(name, event.get("id"), event);
                let lists = [event.get("summary_text").or(text), event.get("raw_content")];
                messages::thinking(Side::Event, key, lists, cx);
            }
            "exec_command_end" | "CommandExecution" => {
                self.tools.completed(event, command(event, self.tools.cwd.as_deref()), cx)
            }
            "patch_apply_end" | "FileChange" => self.tools.completed(event, file_change(event), cx),
            "mcp_tool_call_end" | "McpToolCall" => self.tools.completed(event, mcp_call(event), cx),
            "web_search_end" | "WebSearch" => web_search(Side::Event, event, cx),
            "sub_agent_activity" | "SubAgentActivity" => self.tools.subagent_activity(event),
            "thread_name_updated" if cx.copied => {}
            "thread_name_updated" => {
                update(&mut cx.session.facts.title, &event.get("thread_name").text())
            }
            "error" | "warning" | "stream_error" => notice(name, content_text(text), cx),
            "turn_aborted" => {
                notice(name, format!("Turn aborted: {}", event.get("reason").text()), cx)
            }
            "thread_rolled_back" => {
                self.turns.roll_back(event.get("num_turns").number().unwrap_or(0), cx);
                cx.session.duplicates.clear();
                notice(name, format!("Turns rolled back: {}", event.get("num_turns").text()), cx)
            }
            "thread_goal_updated" => {
                notice(name, format!("Goal: {}", event.get("goal").get("objective").text()), cx)
            }
            _ if IGNORED_TYPES.contains(&name) => {}
            _ => cx.count_unknown(&[if is_item { "item_completed" } else { "event_msg" }, name]),
        }
    }
}

/// A tool call as an event reports it, once it is over.
pub struct CompletedCall {
    pub tool: String,
    pub input: ToolInput,
    pub output: String,
    pub outcome: Outcome,
}

fn notice(name: &str, text: String, cx: &mut Context) {
    let key = cx.key_by_time(name);
    cx.add_message(key, Kind::System, text);
}

fn outcome(event: Json) -> Outcome {
    let status = event.get("status").name();
    let failed = status == "failed" || event.get("success").is_false();
    let outcome = Outcome::of_exit(event.get("exit_code").number());
    outcome.or_failed(failed).or_declined(status == "declined")
}

fn printed(event: Json) -> String {
    let mut text = content_text(event.get("aggregated_output"));
    if text.is_empty() {
        text = content_text(event.get("stdout"));
        push_line(&mut text, &event.get("stderr").text());
    }
    text
}

fn command(event: Json, usual_folder: Option<&str>) -> CompletedCall {
    let mut input = ToolInput::shell(event.get("command"));
    let folder = event.get("cwd").text();
    let folder = percent_encoding::percent_decode_str(folder.trim_start_matches("file://"))
        .decode_utf8_lossy();
    if !folder.is_empty() && usual_folder.is_some_and(|usual| usual != folder.trim_end_matches('/'))
    {
        push_line(&mut input.text, &format!("{WORKDIR_LINE}{folder}"));
    }
    CompletedCall {
        tool: "exec_command".into(),
        input,
        output: printed(event),
        outcome: outcome(event),
    }
}

fn file_change(event: Json) -> CompletedCall {
    let mut input = ToolInput::default();
    for (path, change) in event.get("changes").fields() {
        for path in [path, change.get("move_path")].map(Json::text) {
            push_line(&mut input.text, &path);
            input.edited(&path, None);
        }
        match change.get("type").name() {
            "delete" => input.push_change(change.get("content"), Json::default()),
            _ => input.push_change(Json::default(), change.get("content")),
        }
        push_line(&mut input.text, &change.get("unified_diff").text());
    }
    CompletedCall {
        tool: "apply_patch".into(),
        input,
        output: printed(event),
        outcome: outcome(event),
    }
}

fn mcp_call(event: Json) -> CompletedCall {
    let invocation = event.get("invocation").or(event);
    let tool =
        format!("mcp__{}__{}", invocation.get("server").name(), invocation.get("tool").name());
    let result = event.get("result").get("Ok").or(event.get("result"));
    let error = result.get("Err").or(event.get("error"));
    let mut text = output::mcp_text(result);
    push_line(&mut text, &value_text(error));
    CompletedCall {
        input: ToolInput::plain(&tool, invocation.get("arguments")),
        tool,
        output: text,
        outcome: outcome(event)
            .or_failed(error.exists() || result.get("isError").is_true())
            .or_declined(output::is_refusal(&error.get("message").or(error).text())),
    }
}

/// The provider runs a search itself, so there is no separate record of its output.
pub fn web_search(side: Side, item: Json, cx: &mut Context) {
    let key = cx.key_by_time(item.get("type").name());
    let input = ToolInput::plain("web_search", item.get("action").or(item.get("query")));
    if !cx.session.duplicates.is_duplicate(side, Kind::ToolCall, &input.text) {
        let call = cx.add_call(key, "web_search", input);
        let results = item.get("results");
        if results.exists() {
            cx.add_result(key.part("result"), Some(&call), value_text(results), outcome(item));
        }
    }
}
