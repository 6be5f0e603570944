//! Cursor: a transcript, or rows of the CLI's store, of a plain transcript or of the editor's database.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::text::push_line;
use crate::tool::value_text;
use crate::{Key, Outcome, chat, rows};

pub fn read(record: Json, cx: &mut Context) {
    let role = record.get("role").name();
    let name = record.get("type").or(record.get("event")).name();
    match (role, name) {
        ("user" | "assistant" | "system", _) => {
            cx.set_time(record.get("timestamp").time());
            let key = cx.key_by_time("message");
            chat::blocks(
                key,
                role,
                record.get("message").get("content").or(record.get("content")),
                user_text,
                cx,
            );
        }
        (_, "turn_ended") => {}
        _ => match rows::row(record, cx) {
            Some((key, row)) if row.is_string() => plain(key, &row.text(), cx),
            Some((key, row)) if row.get("role").exists() => {
                chat::blocks(key, row.get("role").name(), row.get("content"), user_text, cx)
            }
            Some((key, row)) => bubble(key, row, cx),
            None => {}
        },
    }
}

/// A role's line, and then text in which a marker starts each thought, call and result.
fn plain(key: Key, message: &str, cx: &mut Context) {
    let (role, text) = message.split_once('\n').unwrap_or((message, ""));
    if role.trim() == "user:" {
        return user_text(key, text, cx);
    }
    let lines: Vec<&str> = text.lines().collect();
    let is_marker = |line: &str| {
        ["[Thinking]", "[Tool call]", "[Tool result]"].iter().any(|marker| line.starts_with(marker))
    };
    // A marked part goes on for as long as its lines are indented.
    let mut is_marked = lines.first().is_some_and(|line| is_marker(line));
    let parts = lines.chunk_by(|_, next| {
        let ends = is_marker(next)
            || (is_marked && !next.is_empty() && !next.starts_with(char::is_whitespace));
        is_marked = if ends { is_marker(next) } else { is_marked };
        !ends
    });
    for (index, part) in parts.enumerate() {
        let key = key.nth(index);
        let below = part[1..].iter().map(|line| line.trim());
        match part[0].split_once(']').map(|(marker, rest)| (marker, rest.trim())) {
            Some(("[Thinking", first)) => cx.add_message(
                key,
                Kind::Thinking,
                [first].into_iter().chain(below).collect::<Vec<_>>().join("\n").trim(),
            ),
            Some(("[Tool call", tool)) => {
                let mut arguments: Vec<(&str, String)> = Vec::new();
                for line in below.filter(|line| !line.is_empty()) {
                    match (
                        line.split_once(": ").filter(|(name, _)| !name.contains(' ')),
                        arguments.last_mut(),
                    ) {
                        (Some((name, value)), _) => arguments.push((name, value.into())),
                        (None, Some((_, value))) => push_line(value, line),
                        (None, None) => arguments.push(("input", line.into())),
                    }
                }
                chat::call_with(key, tool, tool, arguments.into_iter().collect(), cx);
            }
            Some(("[Tool result", tool)) => chat::result(
                key,
                tool,
                below.collect::<Vec<_>>().join("\n").trim().into(),
                Outcome::default(),
                cx,
            ),
            _ => cx.add_message(key, Kind::Assistant, part.join("\n").trim()),
        }
    }
}

fn user_text(key: Key, text: &str, cx: &mut Context) {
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
    cx.set_model(bubble.get("modelInfo").get("modelName"));
    cx.add_message(key.nth(1), Kind::Thinking, bubble.get("thinking").get("text").text());
    cx.add_message(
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
        let status = tool.get("status").name();
        let encoded = tool.get("result").or(tool.get("error")).text();
        if matches!(status, "completed" | "error" | "cancelled") {
            let decoded = Document::embedded(&encoded);
            let text = decoded
                .as_ref()
                .map_or(encoded.to_string(), |document| value_text(document.root()));
            let exit_code = decoded.as_ref().and_then(|document| {
                document.root().get("exitCodeV2").or(document.root().get("exitCode")).number()
            });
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
        cx.add_usage(key, bubble.get("tokenCount"), ["inputTokens", "outputTokens", "", ""]);
    }
}
