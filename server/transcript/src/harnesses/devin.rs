//! Devin CLI: one row for each message in a tree. Those off the active branch are superseded.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::Json;
use crate::tool::content_text;
use crate::{Outcome, chat, rows};

pub fn read(record: Json, cx: &mut Context) {
    let Some((key, node)) = rows::row(record, cx) else { return };
    cx.set_time(node.get("time").time());
    let role = node.get("role").name();
    let text = content_text(node.get("content"));
    let thinking = node.get("thinking");
    match role {
        "user" if !node.get("is_user_input").is_false() => chat::plain_prompt(key, &text, cx),
        "user" | "system" => cx.add_message(key, Kind::Injected, text),
        "assistant" => {
            cx.add_message(
                key.nth(1),
                Kind::Thinking,
                thinking.get("thinking").or(thinking.get("text")).or(thinking).text(),
            );
            cx.add_message(key, Kind::Assistant, text);
            for (index, call) in node.get("tool_calls").items().enumerate() {
                let function = call.get("function").or(call);
                chat::call(
                    key.nth(2 + index),
                    call.get("id").name(),
                    function.get("name").name(),
                    function.get("arguments"),
                    cx,
                );
            }
            cx.add_usage(
                cx.within_session(key),
                node.get("metrics"),
                ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"],
            );
        }
        "tool" => {
            let outcome = Outcome::of_exit(node.get("exit_code").number())
                .or_failed(node.get("status").name() == "failed");
            chat::result(key, node.get("tool_call_id").name(), text, outcome, cx);
        }
        _ => cx.count_unknown(&["row", role]),
    }
    if node.get("is_off_chain").is_true() {
        rows::withdraw(key, cx);
    }
}
