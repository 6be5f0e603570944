//! What Gemini CLI records in the user's role: prompts, its own context, summaries and results.

use std::borrow::Cow;

use rookery_protocol::Kind;

use super::recent_messages::RecentMessages;
use super::{Occurrence, tools};
use crate::Key;
use crate::context::Context;
use crate::injected::{SplitText, opens};
use crate::json::Json;
use crate::text::{path, push_line};

const INJECTED: &[&str] = &["session_context", "loaded_context", "hook_context"];
/// The elements that a compaction's summary starts with.
const SUMMARIES: &[&str] = &["state_snapshot", "scratchpad", "summary"];
/// The parts from this one on are the files that the prompt named with `@`.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";
const EDITOR_CONTEXT: &[&str] =
    &["Here is the user's editor context", "Here is a summary of changes in the user's editor"];
const BEFORE_DIRECTORY: &[&str] =
    &["**Workspace Directories:**\n", "currently working in the directory: "];

pub fn read(
    key: Key,
    content: Json,
    occurrence: Occurrence,
    recent: &mut RecentMessages,
    cx: &mut Context,
) {
    let mut parts = SplitText::default();
    let mut is_referenced = false;
    for (index, part) in content.items().enumerate() {
        let response = part.get("functionResponse");
        if response.exists() {
            tools::response(key.part("response").nth(index), response, occurrence, recent, cx);
        }
        let text = part_text(part);
        is_referenced |= text.trim_start().starts_with(REFERENCED_FILES);
        if is_referenced || EDITOR_CONTEXT.iter().any(|start| text.starts_with(start)) {
            push_line(&mut parts.injected, &text);
        } else {
            parts.add(&text, INJECTED);
        }
    }
    let facts = &mut cx.session.facts;
    facts.cwd = facts.cwd.take().or_else(|| directory(&parts.injected));
    if recent.is_new(&parts.injected, occurrence) {
        cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
    }
    if SUMMARIES.iter().any(|tag| is_whole_element(parts.own.trim(), tag)) {
        if recent.is_new(&parts.own, Occurrence::Repeated) {
            cx.add_message(key, Kind::System, parts.own);
        }
    } else if recent.is_new(&parts.own, occurrence) {
        cx.add_message(key, Kind::User, parts.own);
    }
}

/// Empty for a call or a result.
pub fn part_text(part: Json<'_>) -> Cow<'_, str> {
    match part.get("inlineData").or(part.get("fileData")).get("mimeType").name() {
        "" => part.get("text").or(part).text(),
        media if media.starts_with("image/") => "[image]".into(),
        _ => "[file]".into(),
    }
}

/// A prompt that only starts with such an element goes on in words.
fn is_whole_element(text: &str, tag: &str) -> bool {
    opens(text, tag) && text.ends_with('>')
}

fn directory(context: &str) -> Option<String> {
    let (_, rest) = BEFORE_DIRECTORY.iter().find_map(|before| context.split_once(before))?;
    path(rest.lines().next()?.trim_start_matches([' ', '-']))
}
