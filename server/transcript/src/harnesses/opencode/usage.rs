//! opencode's tokens. A message has those of its last step only, and a `step-finish` part has those
//! of each step.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::recent::push_recent;
use crate::{Key, Tokens};

const MAX_STEPS: usize = 256;

/// The steps of the latest message, which wait for its row to name their model.
#[derive(Default, Serialize, Deserialize)]
pub struct Steps {
    message: Option<Key>,
    tokens: Vec<Tokens>,
}

impl Steps {
    pub fn add(&mut self, message_id: &str, usage: Json) {
        let message = Key::of(&[message_id.as_bytes()]);
        if self.message.replace(message) != Some(message) {
            self.tokens.clear();
        }
        push_recent(&mut self.tokens, MAX_STEPS, read(usage));
    }

    pub fn count(&mut self, message_id: &str, message: Json, cx: &mut Context) {
        if self.message == Some(Key::of(&[message_id.as_bytes()])) && !self.tokens.is_empty() {
            self.tokens.iter().for_each(|step| count_call(message, *step, cx));
            // Steps that have no counts leave them to the message.
            if self.tokens.iter().any(|step| *step != Tokens::default()) {
                return;
            }
        }
        count(message, cx);
    }
}

pub fn model(message: Json<'_>) -> Json<'_> {
    let model = message.get("model");
    message.get("modelID").or(model.get("id")).or(model.get("modelID"))
}

pub fn count(message: Json, cx: &mut Context) {
    if message.get("time").get("completed").or(message.get("finish")).exists() {
        count_call(message, read(message.get("tokens")), cx);
    }
}

pub fn count_call(message: Json, tokens: Tokens, cx: &mut Context) {
    if tokens == Tokens::default() {
        return;
    }
    // A fork gives its copies new ids, but keeps these.
    let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write];
    let counts = counts.map(u64::to_le_bytes);
    let created = message.get("time").get("created").raw();
    let key = Key::of(&[b"opencode reply", created, model(message).raw(), counts.as_flattened()]);
    // Subagents that start together can agree in all of them.
    let key = if cx.session.facts.parent.is_some() { cx.within_session(key) } else { key };
    cx.push_reply(cx.reply_by(model(message), key, tokens));
}

pub fn read(usage: Json) -> Tokens {
    let mut tokens = Tokens {
        cache_read: usage.get("cache").get("read").count(),
        cache_write: usage.get("cache").get("write").count(),
        ..Tokens::read(usage, ["input", "output", "", ""])
    };
    // Some releases count reasoning within the output, and then the total is reached without it.
    let counted = tokens.input + tokens.output + tokens.cache_read + tokens.cache_write;
    if usage.get("total").count() != counted {
        tokens.output += usage.get("reasoning").count();
    }
    tokens
}
