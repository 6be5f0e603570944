//! Codex's prompts, replies and reasoning, from either side of the rollout.

use rookery_protocol::Kind;

use super::answers;
use crate::Key;
use crate::context::Context;
use crate::duplicates::Side;
use crate::injected::{SplitText, opens};
use crate::json::Json;
use crate::text::{between, path, push_line};
use crate::tool::{content_text, placeholder};

/// Elements that Codex writes in the user's role.
const INJECTED_TAGS: &[&str] = &[
    "agent_message_board_notification",
    "codex_internal_context",
    "environment_context",
    "in-app-browser-context",
    "goal_context",
    "heartbeat",
    "hook_prompt",
    "recommended_plugins",
    "skill",
    "subagent_notification",
    "system-reminder",
    "turn_aborted",
    "user_action",
    "user_instructions",
];
const INSTRUCTIONS_HEADING: &str = "# AGENTS.md instructions";
/// How the notices start that Codex writes in the user's role without an element.
const NOTICE_OPENINGS: &[&str] = &[
    "Another language model started to solve this problem",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
];
/// How a prompt starts in which Codex hands over a plan that the agent wrote.
const PLAN_OPENINGS: &[&str] =
    &["PLEASE IMPLEMENT THIS PLAN:", "A previous agent produced the plan below"];
/// An editor puts a section with one of these headings above the request.
const EDITOR_HEADINGS: &[&str] = &[
    "# Context from my IDE setup",
    "# Files mentioned by the user",
    "# Review findings:",
    "# In app browser:",
];
const REQUEST_HEADING: &str = "## My request for Codex:";

pub fn message(item: Json, cx: &mut Context) {
    let content = item.get("content");
    let key = cx.key("message", item.get("id"), content);
    match item.get("role").name() {
        "assistant" => {
            cx.add_message_once(Side::History, key, Kind::Assistant, content_text(content))
        }
        "developer" | "system" => cx.add_message(key, Kind::Injected, content_text(content)),
        _ => {
            let metadata = item.get("internal_chat_message_metadata_passthrough");
            prompt(Side::History, key, content, metadata.get("content_item_kinds"), cx);
        }
    }
}

/// `origins` names the origin of each block, in the releases that record it.
pub fn prompt(side: Side, key: Key, content: Json, origins: Json, cx: &mut Context) {
    let mut parts = SplitText::default();
    let mut origins = origins.items().map(Json::name);
    for block in content.items() {
        let origin = origins.next().filter(|origin| *origin != "unknown");
        let text = content_text(block);
        let start = text.trim_start();
        if placeholder(block).is_some() {
            push_line(&mut parts.attachments, &text);
        } else if is_image_label(start) || matches!(block.get("type").name(), "skill" | "mention") {
            // These only label what another block holds.
        } else if origin.is_some_and(|origin| !origin.starts_with("user."))
            || start.starts_with(INSTRUCTIONS_HEADING)
        {
            push_line(&mut parts.injected, &text);
        } else if let Some(command) = answers::shell_escape(start) {
            push_line(&mut parts.injected, &text);
            push_line(&mut parts.own, &command);
        } else {
            let (preamble, request) = split_request(&text);
            push_line(&mut parts.injected, preamble);
            match answers::in_prompt(request) {
                Some(answers) => {
                    push_line(&mut parts.injected, request);
                    push_line(&mut parts.own, &answers);
                }
                None => parts.add(request, INJECTED_TAGS),
            }
        }
    }
    if cx.session.facts.cwd.is_none() {
        cx.session.facts.cwd = stated_directory(&parts.injected);
    }
    let starts_with = |openings: &[&str]| openings.iter().any(|start| parts.own.starts_with(start));
    let kind = if starts_with(NOTICE_OPENINGS) {
        Kind::Injected
    } else if starts_with(PLAN_OPENINGS) {
        Kind::AgentMessage
    } else {
        Kind::User
    };
    parts.emit(side, key, kind, cx);
}

/// Whether an item of the history is a shell command that the person ran, which starts no turn.
pub fn is_shell_escape(item: Json) -> bool {
    answers::shell_escape(&content_text(item.get("content"))).is_some()
}

/// Each part is a message, because events report them one by one.
pub fn thinking(side: Side, key: Key, lists: [Json; 2], cx: &mut Context) {
    for (index, part) in lists.into_iter().flat_map(Json::items).enumerate() {
        cx.add_message_once(side, key.nth(index), Kind::Thinking, part.get("text").or(part).text());
    }
}

pub fn between_agents(item: Json, cx: &mut Context) {
    let key = cx.key("agent_message", item.get("id"), item.get("content"));
    let mut text = String::new();
    for block in item.get("content").items() {
        // Only some providers encrypt it, and ciphertext has no spaces.
        match block.get("encrypted_content").text() {
            payload if payload.is_empty() => push_line(&mut text, &content_text(block)),
            payload if payload.contains(' ') => push_line(&mut text, &payload),
            _ => push_line(&mut text, "[encrypted]"),
        }
    }
    cx.add_message(key, Kind::AgentMessage, text);
}

fn is_image_label(text: &str) -> bool {
    text == "</image>" || opens(text, "image") && text.find('>') == Some(text.len() - 1)
}

fn split_request(text: &str) -> (&str, &str) {
    let has_preamble = EDITOR_HEADINGS.iter().any(|heading| text.trim_start().starts_with(heading));
    match has_preamble.then(|| text.find(REQUEST_HEADING)).flatten() {
        Some(at) => {
            let (preamble, request) = text.split_at(at + REQUEST_HEADING.len());
            (preamble, request.trim_start_matches(['\r', '\n']))
        }
        None => ("", text),
    }
}

/// The earliest rollouts name their directory only to the model.
fn stated_directory(context: &str) -> Option<String> {
    let tagged = between(context, "<cwd>", "</cwd>");
    path(tagged.or_else(|| between(context, "Current working directory: ", "\n"))?.trim())
}
