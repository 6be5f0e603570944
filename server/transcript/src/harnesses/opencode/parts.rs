//! The parts of an opencode message.

use rookery_protocol::Kind;

use super::{error_text, tools};
use crate::Key;
use crate::context::Context;
use crate::injected::SplitText;
use crate::json::Json;
use crate::text::push_line;

/// Parts that hold nothing of the conversation, or only repeat it.
const IGNORED_TYPES: &[&str] = &["step-start", "step-finish", "snapshot", "patch", "agent"];

pub fn read(key: Key, author: Kind, part: Json, cx: &mut Context) {
    let time = part.get("time").or(part.get("state").get("time"));
    cx.time = time.get("start").or(time.get("created")).time().or(cx.time);
    let text = || part.get("text").text();
    match part.get("type").name() {
        "text" if part.get("synthetic").is_true() => cx.add_message(key, Kind::Injected, text()),
        // Shown to the person by a plugin, and kept from the model.
        "text" if part.get("ignored").is_true() => cx.add_message(key, Kind::System, text()),
        "text" if author == Kind::User => prompt(key, part, cx),
        "text" => cx.add_message(key, author, text()),
        "reasoning" => cx.add_message(key, Kind::Thinking, text()),
        "tool" => tools::read(key, part, cx),
        "file" => cx.add_message(key, Kind::Injected, attachment(part)),
        // A slash command that hands its expanded text to a subagent.
        "subtask" => {
            if part.get("command").exists() {
                cx.add_message(
                    key.part("typed"),
                    author,
                    format!("/{}", part.get("command").text()),
                );
            }
            cx.add_message(key, Kind::AgentMessage, part.get("prompt").text());
        }
        "compaction" => cx.add_message(key, Kind::System, "Conversation compacted"),
        "retry" => cx.add_message(key, Kind::System, error_text(part.get("error"))),
        other if IGNORED_TYPES.contains(&other) => {}
        other => cx.count_unknown(&["part", other]),
    }
}

pub fn prompt(key: Key, prompt: Json, cx: &mut Context) {
    let mut parts = SplitText::default();
    parts.add(&prompt.get("text").text(), &["system-reminder"]);
    prompt.get("files").items().for_each(|file| push_line(&mut parts.own, &attachment(file)));
    cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
    cx.add_message(key, Kind::User, parts.own);
}

pub fn attachment(file: Json) -> String {
    match file.get("filename").or(file.get("name")).text() {
        _ if file.get("mime").name().starts_with("image/") => "[image]".into(),
        name if name.is_empty() => "[file]".into(),
        name => format!("[file {name}]"),
    }
}
