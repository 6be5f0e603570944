//! The parts of an opencode message.

use rookery_protocol::Kind;

use super::{error_text, tools};
use crate::Key;
use crate::context::Context;
use crate::injected::Parts;
use crate::json::Json;
use crate::text::push_line;

/// Parts that hold nothing of the conversation, or only repeat it.
const BOOKKEEPING: &[&str] = &["step-start", "step-finish", "snapshot", "patch", "agent"];

pub fn read(key: Key, author: Kind, part: Json, cx: &mut Context) {
    let time = part.get("time").or(part.get("state").get("time"));
    cx.time = time.get("start").or(time.get("created")).time().or(cx.time);
    let text = || part.get("text").text();
    match part.get("type").name() {
        "text" if part.get("synthetic").is_true() => cx.say(key, Kind::Injected, text()),
        // Shown to the person by a plugin, and kept from the model.
        "text" if part.get("ignored").is_true() => cx.say(key, Kind::System, text()),
        "text" if author == Kind::User => prompt(key, part, cx),
        "text" => cx.say(key, author, text()),
        "reasoning" => cx.say(key, Kind::Thinking, text()),
        "tool" => tools::read(key, part, cx),
        "file" => cx.say(key, Kind::Injected, attachment(part)),
        "subtask" => cx.say(key, author, part.get("prompt").text()),
        "compaction" => cx.say(key, Kind::System, "Conversation compacted"),
        "retry" => cx.say(key, Kind::System, error_text(part.get("error"))),
        other if BOOKKEEPING.contains(&other) => {}
        other => cx.unknown(&["part", other]),
    }
}

pub fn prompt(key: Key, prompt: Json, cx: &mut Context) {
    let mut parts = Parts::default();
    parts.add(&prompt.get("text").text(), &["system-reminder"]);
    prompt.get("files").items().for_each(|file| push_line(&mut parts.own, &attachment(file)));
    cx.say(key.part("injected"), Kind::Injected, parts.injected);
    cx.say(key, Kind::User, parts.own);
}

pub fn attachment(file: Json) -> String {
    match file.get("filename").or(file.get("name")).text() {
        _ if file.get("mime").name().starts_with("image/") => "[image]".into(),
        name if name.is_empty() => "[file]".into(),
        name => format!("[file {name}]"),
    }
}
