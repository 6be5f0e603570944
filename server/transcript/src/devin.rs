//! Devin CLI: one row for each message of its forest. Those off the active chain are superseded.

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
        "user" | "system" => cx.say(key, Kind::Injected, text),
        "assistant" => {
            cx.say(
                key.nth(1),
                Kind::Thinking,
                thinking.get("thinking").or(thinking.get("text")).or(thinking).text(),
            );
            cx.say(key, Kind::Assistant, text);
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
            cx.usage(
                cx.own(key),
                node.get("metrics"),
                ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"],
            );
        }
        "tool" => {
            let outcome = Outcome::of_exit(node.get("exit_code").number())
                .or_failed(node.get("status").name() == "failed");
            chat::result(key, node.get("tool_call_id").name(), text, outcome, cx);
        }
        _ => cx.unknown(&["row", role]),
    }
    if node.get("is_off_chain").is_true() {
        rows::withdraw(key, cx);
    }
}
