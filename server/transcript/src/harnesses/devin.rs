//! Devin CLI: one row for each message in a tree. Those off the active branch are superseded.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::text::push_line;
use crate::tool::content_text;
use crate::{Key, Outcome, Tokens, chat, rows};

const TOKENS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"];
const DECLINED: &[&str] =
    &["Tool execution was rejected: User rejected", "Canceled due to user interrupt"];
const BEFORE_ANSWERS: &str = "User answered your questions:";

pub fn read(record: Json, cx: &mut Context) {
    let Some((key, node)) = rows::row(record, cx) else { return };
    cx.set_time(node.get("time").time());
    let role = node.get("role").name();
    let text = content_text(node.get("content"));
    match role {
        "user" if !node.get("is_user_input").is_false() => prompt(key, node, text, cx),
        "system" if node.get("is_summary").is_true() => cx.add_message(key, Kind::System, text),
        "user" | "system" => cx.add_message(key, Kind::Injected, text),
        "assistant" => {
            reply(key, node, text, cx);
            count_tokens(key, record.get("id").name(), node, cx);
        }
        "tool" => result(key, node, text, cx),
        _ => cx.count_unknown(&["row", role]),
    }
    if node.get("is_off_chain").is_true() {
        cx.withdraw_record();
    }
}

fn prompt(key: Key, node: Json, text: String, cx: &mut Context) {
    let typed = node.get("typed").text();
    if node.get("is_subagent").is_true() {
        chat::prompt_by(Kind::AgentMessage, key, &text, chat::REMINDERS, cx);
    } else if typed.starts_with('/') && typed.trim() != text.trim() {
        cx.add_message(key.part("typed"), Kind::User, typed.trim());
        chat::prompt_by(Kind::Injected, key, &text, chat::REMINDERS, cx);
    } else {
        chat::plain_prompt(key, &text, cx);
    }
}

fn reply(key: Key, node: Json, text: String, cx: &mut Context) {
    let thinking = node.get("thinking");
    let thinking = thinking.get("thinking").or(thinking.get("text")).or(thinking);
    cx.add_message(key.nth(1), Kind::Thinking, thinking.text());
    let kind = if node.get("is_summary").is_true() {
        Kind::System
    } else if node.get("is_subagent").is_true() {
        Kind::AgentMessage
    } else {
        cx.set_model(node.get("model"));
        Kind::Assistant
    };
    cx.add_message(key, kind, text);
    for (index, call) in node.get("tool_calls").items().enumerate() {
        let function = call.get("function").or(call);
        let tool = function.get("name").name();
        chat::call(key.nth(2 + index), call.get("id").name(), tool, function.get("arguments"), cx);
    }
}

fn count_tokens(row: Key, id: &str, node: Json, cx: &mut Context) {
    if !node.get("metrics").exists() {
        return;
    }
    let tokens = Tokens::read(node.get("metrics"), TOKENS);
    // A fork keeps a message's id and counts. A node's number is unique only in its session.
    let key = match id.starts_with("node ") {
        true => cx.within_session(row),
        false => row.part(&format!("{} {}", tokens.input, tokens.cache_read)),
    };
    cx.push_reply(cx.reply_by(node.get("model"), key, tokens));
}

fn result(key: Key, node: Json, text: String, cx: &mut Context) {
    let id = node.get("tool_call_id").name();
    let tool = chat::tool_name(id, cx);
    let exit_code = node.get("exit_code").number();
    let is_declined = exit_code.is_none() && DECLINED.iter().any(|start| text.starts_with(start));
    let outcome = Outcome::of_exit(exit_code)
        .or_failed(node.get("status").name() == "failed")
        .or_declined(is_declined || node.get("status").name() == "declined");
    let answers = text.strip_prefix(BEFORE_ANSWERS).filter(|_| tool == "ask_user_question");
    let answers = answers.map(self::answers).unwrap_or_default();
    chat::result(key, id, text, outcome, cx);
    cx.add_answer(key, &tool, &answers);
}

/// Each question maps to the options that were picked, and to what was typed under "Other".
fn answers(listed: &str) -> String {
    let mut words = String::new();
    let Ok(document) = Document::prefix(listed.trim_start().as_bytes()) else { return words };
    for (_, answer) in document.root().fields() {
        let picked = answer.get("selected").items().filter(|option| option.name() != "Other");
        for said in picked.chain([answer.get("custom_text")]) {
            push_line(&mut words, &said.text());
        }
    }
    words
}
