//! Factory Droid. Its tokens are only in a settings file, as totals.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::text::label;
use crate::{Facts, Key, Tokens, chat};

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("timestamp").time());
    let name = record.get("type").name();
    let message = record.get("message");
    match name {
        "session_start" => {
            cx.read_facts(record);
            cx.session.facts.parent = label(record.get("callingSessionId").name());
        }
        "message" => {
            let key = cx.key(name, record.get("id"), message);
            let user_text = match message.get("visibility").name() {
                "llm_only" => {
                    |key, text: &str, cx: &mut Context| cx.add_message(key, Kind::Injected, text)
                }
                "user_only" => {
                    |key, text: &str, cx: &mut Context| cx.add_message(key, Kind::System, text)
                }
                _ => user_text,
            };
            chat::blocks(key, message.get("role").name(), message.get("content"), user_text, cx);
        }
        "compaction_state" => {
            let key = cx.key(name, record.get("id"), record);
            cx.add_message(key, Kind::System, record.get("summaryText").text());
        }
        "todo_state" | "session_end" | "agent_turn_outcome" => {}
        _ => cx.count_unknown(&[name]),
    }
}

fn user_text(key: Key, text: &str, cx: &mut Context) {
    let is_attached_file = text.starts_with("Contents of /") && text.contains(":\n");
    if is_attached_file {
        cx.add_message(key, Kind::Injected, text)
    } else {
        chat::plain_prompt(key, text, cx)
    }
}

pub fn metadata(bytes: &[u8]) -> Facts {
    let Ok(document) = Document::prefix(bytes) else { return Facts::default() };
    let model = document.root().get("model");
    let usage = document.root().get("tokenUsage");
    let totals = usage.exists().then(|| {
        Tokens::read(
            usage,
            ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"],
        )
    });
    Facts { model: label(&model.text()), totals, ..Facts::default() }
}
