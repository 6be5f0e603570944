//! opencode: the log that the uploader makes of one session's rows.
//!
//! Each line can be understood by itself, and replaces any earlier line with its id.

mod parts;
mod tools;

use rookery_protocol::Kind;

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::text::path;
use crate::tool::value_text;
use crate::{Key, Tokens};

/// How a session is called until a model has named it.
const UNTITLED: &[&str] = &["New session - ", "Child session - "];
/// Types of whole messages that hold nothing of the conversation.
const IGNORED_TYPES: &[&str] = &["agent-switched", "model-switched", "location-switched", "idle"];
/// A row that is gone does not say how many parts it held, so this many are withdrawn.
const MAX_WITHDRAWN_PARTS: usize = 64;

pub fn read(record: Json, cx: &mut Context) {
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
        "part" => parts::read(key, author(record.get("message")), data, cx),
        "message" if data.get("role").name() == "assistant" => reply(key, data, cx),
        "message" => {}
        "session_message" => whole_message(key, record.get("kind").name(), data, cx),
        other => cx.count_unknown(&[other]),
    }
}

fn session(record: Json, cx: &mut Context) {
    let facts = &mut cx.session.facts;
    facts.cwd = facts.cwd.take().or_else(|| path(&record.get("cwd").text()));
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
        }
        "synthetic" | "system" | "skill" => {
            cx.add_message(key, Kind::Injected, data.get("text").text())
        }
        "compaction" => cx.add_message(key, Kind::System, data.get("summary").text()),
        "shell" => tools::typed_command(key, data, cx),
        _ if IGNORED_TYPES.contains(&kind) => {}
        _ => cx.count_unknown(&["session_message", kind]),
    }
}

fn reply(key: Key, data: Json, cx: &mut Context) {
    let model = data.get("model");
    let model = data.get("modelID").or(model.get("id")).or(model.get("modelID"));
    update(&mut cx.session.facts.model, model.name());
    cx.add_message(key.part("error"), Kind::System, error_text(data.get("error")));
    let time = data.get("time");
    let usage = data.get("tokens");
    if !(time.get("completed").exists() && usage.is_object()) {
        return;
    }
    let mut tokens = Tokens {
        input: usage.get("input").count(),
        output: usage.get("output").count(),
        cache_read: usage.get("cache").get("read").count(),
        cache_write: usage.get("cache").get("write").count(),
        cache_write_1h: 0,
    };
    // Some releases count reasoning within the output, and then the total is reached without it.
    let counted = tokens.input + tokens.output + tokens.cache_read + tokens.cache_write;
    if usage.get("total").count() != counted {
        tokens.output += usage.get("reasoning").count();
    }
    // A fork gives its copies new ids, but keeps these.
    let kept = [time.get("created"), time.get("completed"), model].map(Json::raw);
    let key = Key::of(&[b"opencode reply", kept[0], kept[1], kept[2], &counted.to_le_bytes()]);
    cx.add_reply(key, tokens);
}

fn error_text(error: Json) -> String {
    value_text(error.get("data").get("message").or(error.get("message")).or(error))
}
