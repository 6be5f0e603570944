//! Claude Code's model replies, each of which is written as one record for every block.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::recent::{push_recent, take};
use crate::tool::value_text;
use crate::{Key, Tokens};

const RECENT_REPLIES: usize = 32;

/// The latest replies' ids, each with its key.
#[derive(Default, Serialize, Deserialize)]
pub struct Replies(Vec<(Key, Key)>);

impl Replies {
    pub fn count(&mut self, record_key: Key, record: Json, cx: &mut Context) {
        let message = record.get("message");
        let usage = message.get("usage");
        if !usage.is_object() {
            return;
        }
        let key = match message.get("id").or(record.get("requestId")).name() {
            "" => record_key.part(&cx.session.id),
            id => self.key(Key::of(&[b"claude reply", id.as_bytes()]), message.get("content")),
        };
        let tokens = Tokens {
            input: usage.get("input_tokens").count(),
            output: usage.get("output_tokens").count(),
            cache_read: usage.get("cache_read_input_tokens").count(),
            cache_write: usage.get("cache_creation_input_tokens").count(),
            cache_write_1h: usage.get("cache_creation").get("ephemeral_1h_input_tokens").count(),
        };
        cx.add_reply(key, tokens);
    }

    /// Some gateways number replies from one in every session, so a copy must also start alike.
    fn key(&mut self, id: Key, content: Json) -> Key {
        let known = take(&mut self.0, |(known, _)| *known == id);
        let key = known.map_or_else(|| id.part(&value_text(content)), |(_, key)| key);
        push_recent(&mut self.0, RECENT_REPLIES, (id, key));
        key
    }
}
