//! Counts each model reply's tokens once, though Codex reports them up to three times.
//!
//! A `token_count` event has the latest call's usage and a running total, and is repeated until the
//! next call. Newer releases also write a `token_usage_record` for each call. Only the records
//! include compactions, so the two running totals drift apart and are followed separately.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::{Key, Reply, ServiceTier, Tokens};

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    tier: Option<ServiceTier>,
    /// The running total in the latest event.
    total: Option<Tokens>,
    /// The usage in that event, if no record had reported it.
    unrecorded: Option<Tokens>,
    /// How often the total has fallen, after which it may repeat itself.
    resets: usize,
    latest_record: Option<Key>,
    /// The usage in the latest record, until an event has repeated it.
    recorded: Option<Tokens>,
    /// The file continues another, whose last count it may repeat until the model first answers.
    may_repeat_base: bool,
}

impl Usage {
    /// Notes what any record says about the calls that follow it.
    pub fn observe(&mut self, kind: &str, payload: Json, cx: &mut Context) {
        let settings = payload.get("thread_settings");
        match kind {
            "session_meta" if self.total.is_none() => {
                self.may_repeat_base |= payload.get("history_base").is_object();
            }
            "response_item" if matches!(payload.get("role").name(), "" | "assistant") => {
                self.may_repeat_base = false;
            }
            "turn_context" if payload.get("service_tier").exists() => self.set_tier(payload),
            "event_msg" if settings.is_object() => {
                update(&mut cx.session.facts.model, settings.get("model").name());
                self.set_tier(settings);
            }
            _ => {}
        }
    }

    fn set_tier(&mut self, settings: Json) {
        self.tier = Some(ServiceTier::named(settings.get("service_tier").name()));
    }

    pub fn record(&mut self, payload: Json, cx: &mut Context) {
        update(&mut cx.session.facts.model, payload.get("model").name());
        let Some(spent) = tokens(payload.get("usage")) else { return };
        let total = payload.get("thread_token_usage");
        let id = payload.get("response_id");
        let key = match id.or(total).exists() {
            true => Key::of(&[id.raw(), total.raw(), payload.get("usage").raw()]),
            false => cx.key_by_time("usage"),
        };
        let is_repeated = self.latest_record.replace(key) == Some(key);
        let follows_event = self.unrecorded.take() == Some(spent) && tokens(total) == self.total;
        if !(is_repeated || follows_event) {
            self.recorded = Some(spent);
            let reply = self.reply(key, spent, cx);
            let tier = payload.get("service_tier");
            let tier = if tier.is_string() { ServiceTier::named(tier.name()) } else { reply.tier };
            push(Reply { tier, ..reply }, cx);
        }
    }

    pub fn event(&mut self, info: Json, cx: &mut Context) {
        let last = tokens(info.get("last_token_usage"));
        let total = tokens(info.get("total_token_usage"));
        if total.or(last).is_none() || total.is_some() && total == self.total {
            return;
        }
        let before = self.total;
        self.total = total.or(before);
        let growth = total.map(|total| self.growth(before.unwrap_or_default(), total));
        let spent = last.or(growth).unwrap_or_default();
        let is_recorded =
            self.recorded.take().is_some_and(|usage| last.is_none() || usage == spent);
        let repeats_base = std::mem::take(&mut self.may_repeat_base) && total != last;
        self.unrecorded = Some(spent).filter(|_| !(is_recorded || repeats_base));
        if self.unrecorded.is_none() {
            return;
        }
        let key = match total {
            Some(total) => {
                let counts = [total.input, total.output, total.cache_read, total.cache_write];
                Key::of(&[counts.map(u64::to_le_bytes).as_flattened()]).nth(self.resets)
            }
            None => cx.key_by_time("usage"),
        };
        // The total also has the calls whose own events are missing. That shows only while it runs
        // unbroken: a fork's total starts from its parent's, and two processes may take turns.
        let is_unbroken =
            before.is_some() && total != last && self.resets == 0 && self.latest_record.is_none();
        if let Some(growth) = growth.filter(|_| is_unbroken) {
            let missed = growth.combine(spent, u64::saturating_sub);
            push(Reply { is_sum: true, ..self.reply(key.part("missed"), missed, cx) }, cx);
        }
        push(self.reply(key, spent, cx), cx);
    }

    /// A total that has fallen has started again from nothing.
    fn growth(&mut self, before: Tokens, total: Tokens) -> Tokens {
        let has_fallen = total.output < before.output || total.prompt() < before.prompt();
        self.resets += usize::from(has_fallen);
        if has_fallen { total } else { total.combine(before, u64::saturating_sub) }
    }

    /// The time is part of the key because a thread that was reverted reaches its totals again.
    fn reply(&self, key: Key, tokens: Tokens, cx: &Context) -> Reply {
        let time = cx.time.map_or(0, |time| time.as_millisecond());
        let key = Key::of(&[b"codex reply", &key.0.to_le_bytes(), &time.to_le_bytes()]);
        let tier = self.tier.unwrap_or(ServiceTier::Standard);
        Reply { tier, ..cx.reply(cx.within_session(key), tokens) }
    }
}

fn push(reply: Reply, cx: &mut Context) {
    if reply.tokens != Tokens::default() {
        cx.push_reply(reply);
    }
}

fn tokens(usage: Json) -> Option<Tokens> {
    let names =
        ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"];
    usage.is_object().then(|| Tokens::read(usage, names).without_cache_in_input())
}
