//! Qwen Code: Gemini's parts, in an envelope like Claude Code's.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::tool::{content_text, value_text};
use crate::{Key, Outcome, Tokens, chat};

const ATTACHMENTS: &str = "--- Content from referenced files ---";

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("timestamp").time());
    cx.read_facts(record);
    cx.session.facts.add_branch(&record.get("gitBranch").text());
    update(&mut cx.session.facts.version, &record.get("version").text());
    let name = record.get("type").name();
    let payload = record.get("systemPayload");
    let origin = record.get("forkedFrom").get("sessionId");
    update(&mut cx.session.facts.forked_from, origin.name());
    cx.copied = origin.exists();
    let key = cx.key(name, record.get("uuid"), record.get("message"));
    match (name, record.get("subtype").name()) {
        ("system", "custom_title") => {
            update(&mut cx.session.facts.title, &payload.get("customTitle").text())
        }
        ("system", "slash_command") if payload.get("phase").name() == "invocation" => {
            cx.add_message(key, Kind::User, payload.get("rawCommand").text())
        }
        ("system", "chat_compression") => {
            let first = payload.get("compressedHistory").items().next().unwrap_or_default();
            cx.add_message(key, Kind::System, content_text(first.get("parts")))
        }
        // The rest tell of the interface, or repeat what other records hold.
        ("system", _) if record.get("message").get("parts").items().next().is_none() => {}
        ("user" | "assistant" | "tool_result", _) => {
            cx.set_model(record.get("model"));
            let mut is_attached = false;
            for (index, each) in record.get("message").get("parts").items().enumerate() {
                let text = each.get("text").text();
                is_attached |= name == "user" && text.trim_start().starts_with(ATTACHMENTS);
                match is_attached {
                    true => cx.add_message(key.nth(index), Kind::Injected, text),
                    false => part(key.nth(index), each, record, cx),
                }
            }
            let usage = record.get("usageMetadata");
            if usage.exists() {
                let tokens = Tokens::read(
                    usage,
                    ["promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount", ""],
                );
                cx.add_reply(key, tokens.without_cache_in_input());
            }
        }
        _ => cx.count_unknown(&[name]),
    }
}

fn part(key: Key, part: Json, record: Json, cx: &mut Context) {
    let call = part.get("functionCall");
    let response = part.get("functionResponse");
    let text = part.get("text").text();
    if call.exists() {
        chat::call(key, call.get("id").name(), call.get("name").name(), call.get("args"), cx);
    } else if response.exists() {
        let body = response.get("response");
        let reported = record.get("toolCallResult");
        let mut text = value_text(body.get("output").or(body.get("error")).or(body));
        if text.is_empty() {
            text = content_text(reported.get("resultDisplay"));
        }
        let failed = body.get("error").exists()
            || matches!(reported.get("status").name(), "error" | "cancelled");
        chat::result(
            key,
            response.get("id").name(),
            text,
            Outcome::default().or_failed(failed),
            cx,
        );
    } else if part.get("thought").is_true() {
        cx.add_message(key, Kind::Thinking, text);
    } else if record.get("type").name() == "assistant" {
        cx.add_message(key, Kind::Assistant, text);
    } else if matches!(record.get("subtype").name(), "notification" | "cron" | "goal_runtime") {
        cx.add_message(key, Kind::Injected, text);
    } else if record.get("subtype").name().starts_with("agent_") {
        cx.add_message(key, Kind::AgentMessage, text);
    } else {
        chat::prompt(key, &text, &["system-reminder", "qwen:user-prompt-submit-context"], &[], cx);
    }
}
