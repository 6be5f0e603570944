//! opencode: the log that the uploader makes of one session's rows.
//!
//! Each line replaces any earlier line with its id.

mod parts;
mod tools;
mod usage;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::tool::value_text;
use crate::{Key, chat};
use usage::Steps;

/// How a session is called until a model has named it.
const UNTITLED: &[&str] = &["New session - ", "Child session - "];
/// Types of whole messages that hold nothing of the conversation.
const IGNORED_TYPES: &[&str] = &["agent-switched", "model-switched", "location-switched", "idle"];
/// A row that is gone does not say how many parts it held, so this many are withdrawn.
const MAX_WITHDRAWN_PARTS: usize = 64;
/// The text of the prompt that comes before a command which the person ran with `!`.
const BEFORE_TYPED_COMMAND: &str = "The following tool was executed by the user";

#[derive(Default, Serialize, Deserialize)]
pub struct Opencode {
    steps: Steps,
    /// The next tool call is one that the person typed.
    awaits_typed_command: bool,
}

impl Opencode {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        cx.revises = true;
        cx.set_time(record.get("created").time());
        let id = record.get("id").name();
        let data = record.get("data");
        let key = Key::of(&[b"opencode row", id.as_bytes()]);
        match record.get("type").name() {
            "session" => session(record, cx),
            "gone" => {
                let parts = if id.starts_with("prt_") { 1 } else { MAX_WITHDRAWN_PARTS };
                (0..parts).for_each(|index| cx.withdraw(key.nth(index)));
                cx.withdraw(key.part("error"));
            }
            "part" | "message" | "session_message" if !data.is_object() => cx.count_malformed(),
            "part" => self.part(key, record.get("message"), data, cx),
            "message" if data.get("role").name() == "assistant" => {
                reply(key, data, cx);
                self.steps.count(id, data, cx);
            }
            "message" => {}
            "session_message" => whole_message(key, record.get("kind").name(), data, cx),
            other => cx.count_unknown(&[other]),
        }
        if record.get("reverted").is_true() {
            cx.withdraw_record();
        }
    }

    fn part(&mut self, key: Key, message: Json, part: Json, cx: &mut Context) {
        let follows_notice = std::mem::take(&mut self.awaits_typed_command);
        match part.get("type").name() {
            "text" if part.get("synthetic").is_true() => {
                self.awaits_typed_command = part.get("text").name() == BEFORE_TYPED_COMMAND;
            }
            "tool" if follows_notice => {
                let command = part.get("state").get("input").get("command");
                chat::typed_command(key, &command.text(), cx);
            }
            "step-finish" => self.steps.add(message.get("id").name(), part.get("tokens")),
            _ => {}
        }
        parts::read(key, author(message), part, cx);
    }
}

fn session(record: Json, cx: &mut Context) {
    let facts = &mut cx.session.facts;
    facts.enter(&record.get("cwd").text());
    let title = record.get("title").text();
    if !UNTITLED.iter().any(|start| title.starts_with(start)) {
        update(&mut facts.title, &title);
    }
    update(&mut facts.parent, record.get("parent").name());
    update(&mut facts.forked_from, record.get("forked_from").name());
    update(&mut facts.version, record.get("version").name());
}

fn author(message: Json) -> Kind {
    match message.get("role").name() {
        "user" => Kind::User,
        _ if message.get("summary").is_true() => Kind::System,
        _ => Kind::Assistant,
    }
}

/// A message of the second major release.
fn whole_message(key: Key, kind: &str, data: Json, cx: &mut Context) {
    match kind {
        "user" => parts::prompt(key, data, cx),
        "assistant" => {
            for (index, part) in data.get("content").items().enumerate() {
                parts::read(key.nth(index), Kind::Assistant, part, cx);
            }
            reply(key, data, cx);
            usage::count(data, cx);
        }
        "synthetic" | "system" | "skill" => {
            cx.add_message(key, Kind::Injected, data.get("text").text())
        }
        "compaction" => {
            cx.add_message(key, Kind::System, data.get("summary").text());
            usage::count_call(data, usage::read(data.get("tokens")), cx);
        }
        "shell" => tools::typed_command(key, data, cx),
        _ if IGNORED_TYPES.contains(&kind) => {}
        _ => cx.count_unknown(&["session_message", kind]),
    }
}

fn reply(key: Key, data: Json, cx: &mut Context) {
    cx.set_model(usage::model(data));
    cx.session.facts.enter(&data.get("path").get("cwd").text());
    cx.add_message(key.part("error"), Kind::System, error_text(data.get("error")));
}

fn error_text(error: Json) -> String {
    value_text(error.get("data").get("message").or(error.get("message")).or(error))
}
