//! Cursor: its agents' transcripts, or the rows of the editor's database.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::tool::value_text;
use crate::{Key, Outcome, chat, rows};

pub fn read(record: Json, cx: &mut Context) {
    let (role, name) =
        (record.get("role").name(), record.get("type").or(record.get("event")).name());
    match (role, name) {
        ("user" | "assistant" | "system", _) => {
            cx.set_time(record.get("timestamp").time());
            let key = cx.key_by_time("message");
            chat::blocks(
                key,
                role,
                record.get("message").get("content").or(record.get("content")),
                typed,
                cx,
            );
        }
        (_, "turn_ended") => {}
        _ => rows::row(record, cx).into_iter().for_each(|(key, row)| bubble(key, row, cx)),
    }
}

fn typed(key: Key, text: &str, cx: &mut Context) {
    chat::prompt(
        key,
        text,
        &["system_reminder", "attached_files", "user_info"],
        &["user_query"],
        cx,
    );
}

fn bubble(key: Key, bubble: Json, cx: &mut Context) {
    cx.set_time(bubble.get("createdAt").time());
    cx.note_model(bubble.get("modelInfo").get("modelName"));
    cx.say(key.nth(1), Kind::Thinking, bubble.get("thinking").get("text").text());
    cx.say(
        key,
        if bubble.get("type").name() == "1" { Kind::User } else { Kind::Assistant },
        bubble.get("text").text(),
    );
    let tool = bubble.get("toolFormerData");
    if tool.get("name").exists() {
        let id = key.0.to_string();
        chat::call(
            key.nth(2),
            &id,
            tool.get("name").name(),
            tool.get("params").or(tool.get("rawArgs")),
            cx,
        );
        let (status, encoded) =
            (tool.get("status").name(), tool.get("result").or(tool.get("error")).text());
        if matches!(status, "completed" | "error" | "cancelled") {
            let decoded = Document::embedded(&encoded);
            let text = decoded.as_ref().map_or(encoded.to_string(), |it| value_text(it.root()));
            let exit_code = decoded
                .as_ref()
                .and_then(|it| it.root().get("exitCodeV2").or(it.root().get("exitCode")).number());
            chat::result(
                key.nth(3),
                &id,
                text,
                Outcome::of_exit(exit_code).or_failed(status != "completed"),
                cx,
            );
        }
    }
    if bubble.get("tokenCount").get("outputTokens").count() > 0 {
        cx.usage(key, bubble.get("tokenCount"), ["inputTokens", "outputTokens", "", ""]);
    }
}
