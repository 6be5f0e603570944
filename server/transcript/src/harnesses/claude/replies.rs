//! Claude Code's model replies, each of which is written as one record for every block.

use serde::{Deserialize, Serialize};

use super::{SYNTHETIC_MODEL, usage};
use crate::context::Context;
use crate::json::Json;
use crate::recent::{push_recent, take};
use crate::text::label;
use crate::tool::value_text;
use crate::{Key, Reply};

const RECENT_REPLIES: usize = 32;
const RECENT_SUBAGENTS: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Replies {
    recent: Vec<RecentReply>,
    subagents: Vec<Subagent>,
}

#[derive(Serialize, Deserialize)]
struct RecentReply {
    id: Key,
    request: Option<Key>,
    prompt_tokens: u64,
    /// A prompt or a tool's result has come since its latest record.
    is_answered: bool,
    key: Key,
}

/// The latest reply of a subagent that this file repeats.
#[derive(Serialize, Deserialize)]
struct Subagent {
    id: String,
    model: Option<String>,
    prompt_tokens: u64,
    key: Key,
}

impl Replies {
    pub fn count(&mut self, record_key: Key, record: Json, cx: &mut Context) {
        let usage = record.get("message").get("usage");
        if usage.is_object() {
            let key = self.key(record_key, record, cx);
            push(usage, cx.reply(key, usage::tokens(usage)), cx);
        }
    }

    /// Reads the `data` of a progress record, which may repeat a subagent's reply.
    pub fn count_progress(&mut self, data: Json, cx: &mut Context) {
        let record = data.get("message");
        let message = record.get("message");
        let usage = message.get("usage");
        let model = message.get("model").name();
        if !usage.is_object() || model == SYNTHETIC_MODEL {
            return;
        }
        let id = label(data.get("agentId").name()).unwrap_or_default();
        let record_key = Key::of(&[b"progress", record.get("uuid").or(message).raw()]);
        let key = self.key(record_key, record, cx).part("progress");
        let tokens = usage::tokens(usage);
        let model = label(model);
        take(&mut self.subagents, |known| known.id == id);
        let latest =
            Subagent { id: id.clone(), model: model.clone(), prompt_tokens: tokens.prompt(), key };
        push_recent(&mut self.subagents, RECENT_SUBAGENTS, latest);
        push(usage, Reply { model, subagent: Some(id), ..cx.reply(key, tokens) }, cx);
    }

    /// Reads a user record. A subagent's result has the usage of its last reply, not of them all.
    pub fn count_result(&mut self, record: Json, cx: &mut Context) {
        self.recent.iter_mut().for_each(|reply| reply.is_answered = true);
        let result = record.get("toolUseResult");
        let usage = result.get("usage");
        let Some(id) = label(result.get("agentId").name()).filter(|_| usage.is_object()) else {
            return;
        };
        let tokens = usage::tokens(usage);
        let latest = self.subagents.iter().find(|known| known.id == id);
        let key = match latest {
            Some(latest) if latest.prompt_tokens == tokens.prompt() => latest.key,
            _ => Key::of(&[b"subagent result", id.as_bytes(), record.get("uuid").or(usage).raw()]),
        };
        let model = latest.and_then(|latest| latest.model.clone());
        let model = model.or_else(|| label(result.get("resolvedModel").name()));
        if tokens != crate::Tokens::default() {
            push(usage, Reply { model, subagent: Some(id), ..cx.reply(key, tokens) }, cx);
        }
    }

    /// Some gateways number replies from one in every session, so a copy must also start alike.
    /// Others give every reply the same id, or none.
    fn key(&mut self, record_key: Key, record: Json, cx: &Context) -> Key {
        let message = record.get("message");
        let name = message.get("id").or(record.get("requestId")).name();
        let id = Key::of(&[b"claude reply", name.as_bytes()]);
        let request = Some(record.get("requestId").name()).filter(|request| !request.is_empty());
        let request = request.map(|request| Key::of(&[request.as_bytes()]));
        let prompt_tokens = usage::tokens(message.get("usage")).prompt();
        let continues = |known: &RecentReply| {
            let is_same_prompt = known.prompt_tokens == prompt_tokens;
            match known.request.zip(request) {
                Some((known, request)) => known == request,
                None if name.is_empty() => is_same_prompt && !known.is_answered,
                // A tool's result can come between two blocks of one reply.
                None => is_same_prompt || known.prompt_tokens == 0 || !known.is_answered,
            }
        };
        let key = match take(&mut self.recent, |known| known.id == id) {
            Some(known) if continues(&known) => known.key,
            _ if name.is_empty() => cx.within_session(record_key),
            Some(_) => Key::of(&[&id.0.to_le_bytes(), &record_key.0.to_le_bytes()]),
            None => id.part(&value_text(message.get("content"))),
        };
        let reply = RecentReply { id, request, prompt_tokens, is_answered: false, key };
        push_recent(&mut self.recent, RECENT_REPLIES, reply);
        key
    }
}

fn push(usage: Json, reply: Reply, cx: &mut Context) {
    usage::replies(usage, reply).into_iter().for_each(|reply| cx.push_reply(reply));
}
