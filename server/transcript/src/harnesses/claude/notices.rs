//! Claude Code's `attachment` and `system` records.

use rookery_protocol::Kind;

use super::prompt::{Author, Prompts};
use crate::context::Context;
use crate::json::Json;
use crate::text::push_line;
use crate::tool::{content_text, value_text};

/// Attachments that put text before the model, and the fields that hold it.
const CONTEXT_ATTACHMENTS: &[(&str, &[&str])] = &[
    ("agent_listing_delta", &["addedLines"]),
    ("diagnostics", &["files"]),
    ("directory", &["path", "content"]),
    ("edited_text_file", &["filename", "snippet"]),
    ("file", &["filename", "content"]),
    ("goal_status", &["condition"]),
    ("hook_additional_context", &["content"]),
    ("hook_non_blocking_error", &["stderr"]),
    ("hook_success", &["content"]),
    ("hook_system_message", &["content"]),
    ("invoked_skills", &["skills"]),
    ("mcp_instructions_delta", &["addedBlocks"]),
    ("model", &["text"]),
    ("nested_memory", &["content"]),
    ("opened_file_in_ide", &["filename"]),
    ("plan_file_reference", &["planFilePath", "planContent"]),
    ("selected_lines_in_ide", &["filename", "content"]),
    ("session_context", &["context"]),
    ("silent_turn_reminder", &["text"]),
    ("skill_listing", &["content"]),
];

/// Attachments that note a state, or repeat another record.
const IGNORED_TYPES: &[&str] = &[
    "auto_mode",
    "auto_mode_exit",
    "command_permissions",
    "compact_file_reference",
    "date",
    "date_change",
    "deferred_tools_delta",
    "deferred_tools_record",
    "environment",
    "hook_blocking_error",
    "hook_cancelled",
    "plan_mode",
    "plan_mode_exit",
    "plan_mode_reentry",
    "prompt_snapshot",
    "remote_session_change",
    "task_reminder",
    "todo_reminder",
    "ultra_effort_enter",
];

pub fn attachment(record: Json, prompts: &mut Prompts, cx: &mut Context) {
    let attachment = record.get("attachment");
    let name = attachment.get("type").name();
    if IGNORED_TYPES.contains(&name) {
        return;
    }
    let key = cx.key("attachment", record.get("uuid"), attachment);
    let mut text = String::new();
    if name == "queued_command" {
        let author = Author::of(attachment).or(Author::of(record));
        prompts.read(key, author, attachment.get("prompt"), cx);
    } else if let Some((_, fields)) = CONTEXT_ATTACHMENTS.iter().find(|(known, _)| *known == name) {
        fields.iter().for_each(|field| push_line(&mut text, &value_text(attachment.get(field))));
    } else {
        // Newer releases also record the text that the model was shown.
        for shown in record.get("rendered").items() {
            push_line(&mut text, &content_text(shown.get("content").or(shown)));
        }
        cx.count_unknown(&["attachment", name]);
    }
    cx.add_message(key, Kind::Injected, text);
}

pub fn system(record: Json, prompts: &mut Prompts, cx: &mut Context) {
    let content = record.get("content");
    let key = cx.key("system", record.get("uuid"), content);
    match record.get("subtype").name() {
        "stop_hook_summary" | "turn_duration" => {}
        "local_command" => _ = prompts.read(key, Author::USER, content, cx),
        "api_error" if !content.exists() => {
            cx.add_message(key, Kind::System, api_error(record.get("error")))
        }
        "compact_boundary" if !content.exists() => cx.add_message(key, Kind::System, "[compacted]"),
        _ if content.exists() => cx.add_message(key, Kind::System, content_text(content)),
        other => cx.count_unknown(&["system", other]),
    }
}

/// The status and the reason, without the response's headers.
fn api_error(error: Json) -> String {
    let reason = (error.get("formatted"))
        .or(error.get("message"))
        .or(error.get("error").get("error").get("message"))
        .or(error.get("cause").get("code"))
        .or(error.get("status"))
        .or(error);
    match reason.text() {
        reason if reason.is_empty() => "API error".to_owned(),
        reason => format!("API error: {reason}"),
    }
}
