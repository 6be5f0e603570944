//! pi. A session is a tree, and is read in the order that it was written, abandoned branches too.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::text::label;
use crate::tool::{ToolInput, content_text};
use crate::{Key, Outcome, chat};

const TOKENS: [&str; 4] = ["input", "output", "cacheRead", "cacheWrite"];

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("timestamp").time());
    let name = record.get("type").name();
    let key = cx.key(name, record.get("id"), record);
    match name {
        "session" => {
            cx.read_facts(record);
            cx.set_model(record.get("modelId"));
            let origin = record.get("parentSession").or(record.get("branchedFrom")).text();
            cx.session.facts.forked_from =
                origin.trim_end_matches(".jsonl").rsplit('_').next().and_then(label);
        }
        "message" => message(key, record.get("message"), cx),
        "usage" => cx.add_usage(cx.within_session(key), record.get("usage"), TOKENS),
        "compaction" | "compactionSummary" | "branch_summary" | "branchSummary" => {
            cx.add_message(key, Kind::System, record.get("summary").text())
        }
        "custom_message" => {
            cx.add_message(key, Kind::Injected, content_text(record.get("content")))
        }
        "model_change" => cx.set_model(record.get("modelId")),
        "session_info" => update(&mut cx.session.facts.title, &record.get("name").text()),
        "thinking_level_change" | "custom" | "label" | "context_edit" => {}
        _ => cx.count_unknown(&[name]),
    }
}

fn message(key: Key, message: Json, cx: &mut Context) {
    let role = message.get("role").name();
    let content = message.get("content");
    match role {
        "user" | "assistant" => {
            cx.set_model(message.get("model"));
            chat::blocks(key, role, content, chat::plain_prompt, cx);
            cx.add_message(key.part("error"), Kind::System, message.get("errorMessage").text());
            // The same in a fork's copy, and in no other reply.
            let reply = Key::of(&[&key.0.to_le_bytes(), message.get("timestamp").raw()]);
            cx.add_usage(reply, message.get("usage"), TOKENS);
        }
        "toolResult" => {
            let outcome = Outcome::default().or_failed(message.get("isError").is_true());
            chat::result(key, message.get("toolCallId").name(), content_text(content), outcome, cx);
        }
        "bashExecution" => {
            let call = cx.add_call(key, "bash", ToolInput::shell(message.get("command")));
            cx.add_result(
                key.part("result"),
                Some(&call),
                message.get("output").text().into(),
                Outcome::of_exit(message.get("exitCode").number()),
            );
        }
        "branchSummary" | "compactionSummary" => {
            cx.add_message(key, Kind::System, message.get("summary").text())
        }
        "custom" | "hookMessage" | "system" => {
            cx.add_message(key, Kind::Injected, content_text(content))
        }
        _ => cx.count_unknown(&["message", role]),
    }
}
