//! Cursor: a transcript, or rows of a plain transcript, of the agent's store or of the editor's
//! database.

mod bubble;
mod plain;
mod prompt;
mod results;

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::Json;
use crate::tool::content_text;
use crate::{Key, Outcome, chat, rows};

/// What the editor writes in place of a model's name when it chooses the model itself.
const AUTOMATIC_MODEL: &str = "default";

pub fn read(record: Json, cx: &mut Context) {
    let role = record.get("role").name();
    let name = record.get("type").or(record.get("event")).name();
    match (role, name) {
        ("user" | "assistant" | "system", _) => {
            cx.set_time(record.get("timestamp").time());
            let key = cx.key_by_time("message");
            let content = record.get("message").get("content").or(record.get("content"));
            chat::blocks(key, role, content, prompt::read, cx);
        }
        (_, "turn_ended") => {}
        _ => match rows::row(record, cx) {
            Some((key, row)) if row.is_string() => plain::read(key, &row.text(), cx),
            Some((key, row)) if row.get("role").exists() => agent_message(key, row, cx),
            Some((key, row)) => bubble::read(key, record.get("id").name(), row, cx),
            None => {}
        },
    }
    cx.session.facts.model.take_if(|model| model == AUTOMATIC_MODEL);
}

fn agent_message(key: Key, message: Json, cx: &mut Context) {
    let content = message.get("content");
    for block in content.items() {
        cx.set_model(block.get("providerOptions").get("cursor").get("modelName"));
    }
    let is_result = |block: Json| block.get("type").name() == "tool-result";
    match message.get("role").name() {
        "tool" if content.items().all(is_result) => {
            for (index, block) in content.items().enumerate() {
                agent_result(key.nth(index), block, message, cx);
            }
        }
        "user" if message.get("isSummary").is_true() => {
            let summary = |key, text: &str, cx: &mut Context| {
                prompt::read_as(Kind::System, key, text, cx);
            };
            chat::blocks(key, "user", content, summary, cx);
        }
        role => chat::blocks(key, role, content, prompt::read, cx),
    }
}

fn agent_result(key: Key, block: Json, message: Json, cx: &mut Context) {
    let outcome = Outcome::default()
        .or_failed(message.get("isError").is_true() || block.get("isError").is_true())
        .or_declined(message.get("isRejected").is_true());
    let text = content_text(block.get("content").or(block.get("result")));
    results::add(key, block.get("toolCallId").name(), text, outcome, cx);
    results::add_rejection(key, block.get("toolName").name(), message.get("rejectionReason"), cx);
}
