//! What Gemini CLI records in the user's role: prompts, its own context, summaries and results.

use std::borrow::Cow;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use super::recent_messages::RecentMessages;
use super::{Occurrence, shell_escape, tools};
use crate::context::Context;
use crate::injected::{SplitText, opens};
use crate::json::Json;
use crate::text::{path, push_line};
use crate::{Key, chat};

const INJECTED: &[&str] = &["session_context", "loaded_context", "hook_context", "system_note"];
/// The elements that a compaction's summary starts with.
const SUMMARIES: &[&str] = &["state_snapshot", "scratchpad", "summary"];
/// The parts from this one on are the files that the prompt named with `@`.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";
const EDITOR_CONTEXT: &[&str] =
    &["Here is the user's editor context", "Here is a summary of changes in the user's editor"];
const BEFORE_DIRECTORY: &[&str] =
    &["**Workspace Directories:**\n", "currently working in the directory: "];
/// How Gemini CLI's own prompts start.
const NUDGES: &[&str] = &[
    "System: Please continue.",
    "System: Potential loop detected.",
    "[System: You successfully executed a tool",
];
/// What stands before the words that the person typed during a turn.
const BEFORE_STEERING: &[&str] =
    &["User steering update:\n<user_input>", "User hints:\n<user_input>"];

#[derive(Default, Serialize, Deserialize)]
pub struct Prompts {
    /// Checksums of the latest prompt as it was typed, and as the model was given it.
    latest: Option<(Key, Key)>,
}

impl Prompts {
    pub fn read(
        &mut self,
        key: Key,
        record: Json,
        occurrence: Occurrence,
        recent: &mut RecentMessages,
        cx: &mut Context,
    ) {
        let content = record.get("content");
        for (index, part) in content.items().enumerate() {
            let response = part.get("functionResponse");
            if response.exists() {
                tools::response(key.part("response").nth(index), response, occurrence, recent, cx);
            }
        }
        let parts = split(content);
        let facts = &mut cx.session.facts;
        facts.cwd = facts.cwd.take().or_else(|| directory(&parts.injected));
        if recent.is_new(&parts.injected, occurrence) {
            cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
        }
        if SUMMARIES.iter().any(|tag| is_whole_element(parts.own.trim(), tag)) {
            if recent.is_new(&parts.own, Occurrence::Repeated) {
                cx.add_message(key, Kind::System, parts.own);
            }
        } else if recent.is_new(&parts.own, occurrence) && !parts.own.trim().is_empty() {
            self.emit(key, parts.own, record.get("displayContent"), cx);
        }
    }

    /// `shown` is what started the turn, which is recorded only if the model was given other text.
    fn emit(&mut self, key: Key, text: String, shown: Json, cx: &mut Context) {
        if shell_escape::read(key, &text, cx).is_some() {
            return;
        }
        let typed = if shown.exists() { split(shown).own } else { text.clone() };
        let prompt = (Key::of(&[typed.as_bytes()]), Key::of(&[text.as_bytes()]));
        // A hook that keeps the turn going sends its reason in place of the turn's prompt.
        let is_continuation = shown.exists()
            && (typed.is_empty()
                || self.latest.is_some_and(|latest| latest.0 == prompt.0 && latest.1 != prompt.1));
        if is_continuation || NUDGES.iter().any(|start| text.starts_with(start)) {
            return cx.add_message(key, Kind::Injected, text);
        }
        self.latest = Some(prompt);
        if typed.starts_with('/') && !text.starts_with('/') {
            cx.add_message(key.part("typed"), Kind::User, typed);
            cx.add_message(key, Kind::Injected, text);
        } else {
            cx.add_message(key, Kind::User, text);
        }
    }
}

fn split(content: Json) -> SplitText {
    let mut parts = SplitText::default();
    let mut is_referenced = false;
    for text in content.items().map(part_text) {
        is_referenced |= text.trim_start().starts_with(REFERENCED_FILES);
        if is_referenced || EDITOR_CONTEXT.iter().any(|start| text.starts_with(start)) {
            push_line(&mut parts.injected, &text);
        } else if BEFORE_STEERING.iter().any(|start| text.starts_with(start)) {
            let steering = chat::split_prompt(&text, &[], &["user_input"]);
            push_line(&mut parts.own, &steering.own);
            push_line(&mut parts.injected, &steering.injected);
        } else {
            parts.add(&text, INJECTED);
        }
    }
    parts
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
