//! Copilot's tokens. Current releases record each call. Older ones have at most a message's output,
//! and totals for each model when the program exits.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::recent::{push_recent, take};
use crate::text::label;
use crate::{Key, Reply, Tokens};

const MAX_MODELS: usize = 32;
const MAX_UNPAIRED: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    /// What the messages since the last shutdown have counted.
    models: Vec<ModelUse>,
    last_shutdown: Option<Shutdown>,
    /// The next shutdown only repeats calls that have records.
    has_records: bool,
    /// The program that is running now writes such records.
    writes_records: bool,
    /// Recent calls, which an event of another type may report again.
    unpaired: Vec<Call>,
}

#[derive(Default, Serialize, Deserialize)]
struct ModelUse {
    model: Option<String>,
    output: u64,
    /// The part of `output` since the session was last loaded.
    output_of_run: u64,
    latest_time: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct Shutdown {
    key: Key,
    time: Option<Timestamp>,
    session_start: Option<Timestamp>,
    totals: Vec<(Option<String>, Tokens)>,
}

#[derive(Serialize, Deserialize)]
struct Call {
    key: Key,
    tokens: Tokens,
    event: Event,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Event {
    Message,
    Compaction,
    Record,
}

impl Usage {
    pub fn start_run(&mut self) {
        self.models.iter_mut().for_each(|used| used.output_of_run = 0);
        self.writes_records = false;
        self.unpaired.clear();
    }

    pub fn message(&mut self, key: Key, data: Json, cx: &mut Context) {
        let tokens = Tokens { output: data.get("outputTokens").count(), ..Tokens::default() };
        let repeats_chunk = data.get("chunkIndex").count() > 0
            && (tokens.output == 0 || self.unpaired.iter().any(|call| call.tokens == tokens));
        if self.writes_records || repeats_chunk {
            return;
        }
        let reply = cx.reply_by(data.get("model"), cx.shared_with_forks(key, cx.time), tokens);
        let mut used = take(&mut self.models, |used| used.model == reply.model)
            .unwrap_or_else(|| ModelUse { model: reply.model.clone(), ..ModelUse::default() });
        used.output = used.output.saturating_add(tokens.output);
        used.output_of_run = used.output_of_run.saturating_add(tokens.output);
        used.latest_time = cx.time;
        push_recent(&mut self.models, MAX_MODELS, used);
        self.count(Event::Message, reply, cx);
    }

    /// A shutdown's totals leave compactions out.
    pub fn compaction(&mut self, key: Key, usage: Json, cx: &mut Context) {
        let tokens = match usage.get("input").exists() {
            true => {
                Tokens::read(usage, ["input", "output", "cachedInput", ""]).without_cache_in_input()
            }
            false => read_tokens(usage),
        };
        let is_recorded = |call: &Call| call.event == Event::Record && call.tokens == tokens;
        if usage.exists() && take(&mut self.unpaired, is_recorded).is_none() {
            let reply = cx.reply_by(usage.get("model"), cx.shared_with_forks(key, cx.time), tokens);
            self.count(Event::Compaction, reply, cx);
        }
    }

    pub fn record(&mut self, key: Key, usage: Json, cx: &mut Context) {
        if !usage.is_object() {
            return;
        }
        self.has_records = true;
        self.writes_records = true;
        let tokens = read_tokens(usage);
        let earlier = take(&mut self.unpaired, |call| match call.event {
            Event::Message => [0, tokens.output].contains(&call.tokens.output),
            Event::Compaction => call.tokens == tokens,
            Event::Record => false,
        });
        let key = earlier
            .map(|call| call.key)
            .or_else(|| accounting_key(usage.get("accounting")))
            .unwrap_or_else(|| cx.shared_with_forks(key, cx.time));
        self.count(Event::Record, cx.reply_by(usage.get("model"), key, tokens), cx);
    }

    pub fn shutdown(&mut self, key: Key, data: Json, cx: &mut Context) {
        let is_repeated = |last: &Shutdown| {
            last.key == key || cx.time.zip(last.time).is_some_and(|(now, then)| now < then)
        };
        if self.last_shutdown.as_ref().is_some_and(is_repeated) {
            return;
        }
        let metrics = data.get("modelMetrics").fields().take(MAX_MODELS);
        let totals =
            metrics.map(|(model, of)| (label(&model.text()), read_tokens(of.get("usage"))));
        let session_start = data.get("sessionStartTime").time();
        let shutdown = Shutdown { key, time: cx.time, session_start, totals: totals.collect() };
        // A watermark stands for records, which may be in another session's file.
        let mut watermarks = data.get("usageAccountingWatermarks").fields();
        if !self.has_records && !watermarks.any(|(_, sequence)| sequence.count() > 0) {
            self.count_growth(&shutdown, cx);
        }
        *self = Self { last_shutdown: Some(shutdown), ..Self::default() };
    }

    /// Counts what the totals have gained since the last shutdown, less what the messages counted.
    fn count_growth(&self, shutdown: &Shutdown, cx: &mut Context) {
        let earlier = self.last_shutdown.as_ref().filter(|last| self.continues(last, shutdown, cx));
        let growth = |model: &Option<String>| {
            let before = earlier.map(|last| last.total(model)).unwrap_or_default();
            shutdown.total(model).combine(before, u64::saturating_sub)
        };
        // A message that names no model was counted for another one.
        let surplus = |used: &ModelUse| used.output.saturating_sub(growth(&used.model).output);
        let mut misplaced = self.models.iter().map(surplus).fold(0, u64::saturating_add);
        for (model, _) in &shutdown.totals {
            let used = self.models.iter().find(|used| used.model == *model);
            let mut tokens = growth(model);
            tokens.output = tokens.output.saturating_sub(used.map_or(0, |used| used.output));
            let counted_elsewhere = misplaced.min(tokens.output);
            tokens.output -= counted_elsewhere;
            misplaced -= counted_elsewhere;
            if tokens == Tokens::default() {
                continue;
            }
            let key = shutdown.key.part(model.as_deref().unwrap_or_default());
            // The program may have been left open for days after its last call.
            let time = used.or(self.models.last()).and_then(|used| used.latest_time).or(cx.time);
            let reply = cx.reply(cx.shared_with_forks(key, cx.time), tokens);
            cx.push_reply(Reply { model: model.clone(), time, is_sum: true, ..reply });
        }
    }

    /// Some releases carry their totals over a resume, and others start again from nothing.
    fn continues(&self, last: &Shutdown, next: &Shutdown, cx: &Context) -> bool {
        let has_shrunk = last.totals.iter().any(|(model, before)| {
            before.combine(next.total(model), u64::saturating_sub) != Tokens::default()
        });
        let output_of_run =
            self.models.iter().map(|used| used.output_of_run).fold(0, u64::saturating_add);
        if has_shrunk {
            false
        } else if output_of_run > 0 && last.output() > 0 {
            next.output().saturating_sub(last.output()) >= output_of_run
        } else {
            // A fork has a start of its own, after the shutdowns that it copied.
            last.session_start == next.session_start || last.time < cx.session.facts.born_at
        }
    }

    fn count(&mut self, event: Event, reply: Reply, cx: &mut Context) {
        let call = Call { key: reply.key, tokens: reply.tokens, event };
        push_recent(&mut self.unpaired, MAX_UNPAIRED, call);
        cx.push_reply(reply);
    }
}

impl Shutdown {
    fn total(&self, model: &Option<String>) -> Tokens {
        self.totals.iter().find(|total| total.0 == *model).map(|total| total.1).unwrap_or_default()
    }

    fn output(&self) -> u64 {
        self.totals.iter().map(|total| total.1.output).sum()
    }
}

/// The output includes reasoning.
fn read_tokens(usage: Json) -> Tokens {
    Tokens::read(usage, ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"])
        .without_cache_in_input()
}

/// The same in every session's file that has a record of this call.
fn accounting_key(accounting: Json) -> Option<Key> {
    let session = accounting.get("sourceSessionId");
    let sequence = accounting.get("sequence");
    let id = accounting.get("usageId");
    if session.exists() && sequence.count() > 0 {
        Some(Key::of(&[b"copilot call", session.raw(), sequence.raw()]))
    } else {
        id.exists().then(|| Key::of(&[b"copilot call", id.raw()]))
    }
}
