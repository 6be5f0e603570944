//! Qwen Code's tokens. A reply's counts are on its record and in a telemetry event. Other calls,
//! such as a subagent's or a retried one, may have only the event.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::duplicates::Side;
use crate::json::Json;
use crate::recent::{push_recent, take};
use crate::{Key, Tokens};

const MAX_UNPAIRED: usize = 32;
/// The fields for the prompt, the reply, the cache, the thoughts and the total.
const REPLY_FIELDS: [&str; 5] = [
    "promptTokenCount",
    "candidatesTokenCount",
    "cachedContentTokenCount",
    "thoughtsTokenCount",
    "totalTokenCount",
];
const EVENT_FIELDS: [&str; 5] = [
    "input_token_count",
    "output_token_count",
    "cached_content_token_count",
    "thoughts_token_count",
    "total_token_count",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    unpaired: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
struct Call {
    side: Side,
    key: Key,
    prompt: u64,
    reply: u64,
}

impl Usage {
    pub fn reply(&mut self, key: Key, record: Json, cx: &mut Context) {
        let usage = record.get("usageMetadata");
        let model = record.get("model");
        // Only the event in the parent's file says which model such a subagent used.
        let is_counted_by_parent = record.get("isSidechain").is_true() && !model.exists();
        if usage.exists() && !is_counted_by_parent {
            let counts = REPLY_FIELDS.map(|name| usage.get(name).count());
            self.count(Side::History, key, model, counts, cx);
        }
    }

    pub fn telemetry(&mut self, key: Key, event: Json, cx: &mut Context) {
        if event.get("event.name").name().ends_with(".api_response") {
            let counts = EVENT_FIELDS.map(|name| event.get(name).count());
            self.count(Side::Event, key, event.get("model"), counts, cx);
        }
    }

    fn count(&mut self, side: Side, key: Key, model: Json, counts: [u64; 5], cx: &mut Context) {
        let [prompt, reply, cache_read, thoughts, total] = counts;
        let is_same =
            |call: &Call| call.side != side && (call.prompt, call.reply) == (prompt, reply);
        let key = take(&mut self.unpaired, is_same).map(|call| call.key).unwrap_or_else(|| {
            let key = cx.shared_with_forks(key, cx.time);
            push_recent(&mut self.unpaired, MAX_UNPAIRED, Call { side, key, prompt, reply });
            key
        });
        // Google counts thoughts beside the reply, and other providers within it.
        let output = if total >= prompt + reply + thoughts { reply + thoughts } else { reply };
        let tokens = Tokens { input: prompt, output, cache_read, ..Tokens::default() };
        cx.push_reply(cx.reply_by(model, key, tokens.without_cache_in_input()));
    }
}
