//! Amp: the messages of a thread.

use crate::context::Context;
use crate::json::Json;
use crate::{chat, rows};

pub fn read(record: Json, cx: &mut Context) {
    let Some((key, message)) = rows::row(record, cx) else { return };
    let usage = message.get("usage");
    cx.set_time(message.get("meta").get("sentAt").or(usage.get("timestamp")).time());
    cx.set_model(usage.get("model"));
    chat::blocks(key, message.get("role").name(), message.get("content"), chat::plain_prompt, cx);
    cx.add_usage(
        cx.within_session(key),
        usage,
        ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"],
    );
}
