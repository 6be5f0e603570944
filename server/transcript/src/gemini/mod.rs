//! Gemini CLI: a log in which a message is written again, under its id, as it progresses.

mod memory;
mod prompt;
mod tools;

use jiff::Timestamp;
use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::text::{path, push_line};
use crate::tool::content_text;
use crate::{Key, Tokens};
use memory::Memory;

/// What Gemini CLI makes the model say after a summary.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";
/// Copies are written in one burst.
const BURST_MILLISECONDS: i64 = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Gemini {
    memory: Memory,
    is_subagent: bool,
    /// While the history that a compaction kept is appended again: since when, and how to take it.
    burst: Option<(Option<Timestamp>, Telling)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Telling {
    First,
    /// History told again, of which only what is not remembered is new.
    Again,
    /// History told again that is longer than the memory, so none of it is taken as new.
    BeyondMemory,
}

impl Gemini {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        cx.revises = true;
        let set = record.get("$set");
        let rewind = record.get("$rewindTo");
        if record.get("type").name() == "gone" {
            self.memory.withdraw(message_key(record.get("id")), cx);
        } else if record.get("type").exists() {
            self.appended(record, cx);
        } else if rewind.exists() {
            self.memory.rewind(message_key(rewind), cx);
        } else if record.get("$patch").exists() {
            // A patch trims what the model will be given. What was said stays as it was.
            self.burst = None;
        } else if set.exists() || record.get("sessionId").exists() {
            self.header(set.or(record), cx);
        } else {
            cx.unknown(&[record.fields().next().map_or("", |(name, _)| name.name())]);
        }
    }

    fn header(&mut self, header: Json, cx: &mut Context) {
        cx.set_time(header.get("startTime").time());
        self.is_subagent |= header.get("kind").name() == "subagent";
        let facts = &mut cx.session.facts;
        let directory = header.get("directories").items().next();
        facts.cwd = facts.cwd.take().or_else(|| path(&directory?.text()));
        // A subagent's summary is its answer.
        if !self.is_subagent {
            update(&mut facts.title, &header.get("summary").text());
        }
        let telling = self.retelling();
        for message in header.get("messages").items() {
            if !self.memory.has_message(message_key(message.get("id"))) {
                self.message(message, telling, cx);
            }
        }
    }

    fn appended(&mut self, record: Json, cx: &mut Context) {
        let time = record.get("timestamp").time();
        let milliseconds = |time: Option<Timestamp>| time.map_or(0, |it| it.as_millisecond());
        let is_reply = record.get("type").name() == "gemini";
        // A reply is recorded as a string, and copied as the parts that the model is given.
        let is_copy = is_reply && record.get("content").is_array() && !record.get("model").exists();
        self.burst.take_if(|(start, _)| {
            (milliseconds(time) - milliseconds(*start)).abs() > BURST_MILLISECONDS
                || is_reply && !is_copy
        });
        if is_copy && self.burst.is_none() {
            self.burst = Some((time, self.retelling()));
        }
        self.message(record, self.burst.map_or(Telling::First, |(_, telling)| telling), cx);
    }

    fn retelling(&self) -> Telling {
        if self.memory.has_forgotten { Telling::BeyondMemory } else { Telling::Again }
    }

    fn message(&mut self, record: Json, telling: Telling, cx: &mut Context) {
        cx.set_time(record.get("timestamp").time());
        let id = record.get("id");
        let key = if id.name().is_empty() { cx.key_by_time("message") } else { message_key(id) };
        let content = record.get("content");
        self.memory.note_message(key, tools::calls(record).count());
        match record.get("type").name() {
            "user" => prompt::read(key, content, telling, &mut self.memory, cx),
            "gemini" | "info" | "warning" | "error" if telling == Telling::BeyondMemory => {}
            "gemini" => self.reply(key, record, telling, cx),
            "info" | "warning" | "error" => cx.say(key, Kind::System, content_text(content)),
            other => cx.unknown(&[other]),
        }
    }

    fn reply(&mut self, key: Key, record: Json, telling: Telling, cx: &mut Context) {
        let mut thinking = String::new();
        let mut pieces = Vec::new();
        for thought in record.get("thoughts").items() {
            push_line(&mut thinking, &thought.get("subject").text());
            push_line(&mut thinking, &thought.get("description").text());
        }
        for part in record.get("content").items() {
            let said = prompt::part_text(part);
            if part.get("thought").is_true() {
                // A copy words its thoughts differently, so they could not be recognized.
                push_line(&mut thinking, if telling == Telling::First { &said } else { "" });
            } else if !said.is_empty() && said != ACKNOWLEDGEMENT {
                pieces.push(said);
            }
        }
        if self.memory.is_news(&thinking, telling) {
            cx.say(key.part("thinking"), Kind::Thinking, thinking);
        }
        // A copy may hold one reply in the pieces in which it was streamed, or several replies.
        if self.memory.is_news(&pieces.concat(), telling) {
            if pieces.len() > 1 {
                pieces.retain(|piece| self.memory.is_news(piece, telling));
            }
            cx.say(key, Kind::Assistant, pieces.concat());
        }
        for (index, call) in tools::calls(record).enumerate() {
            tools::call(tools::call_key(key, index), call, telling, &mut self.memory, cx);
        }
        update(&mut cx.session.facts.model, record.get("model").name());
        count_tokens(key, record, cx);
    }
}

fn message_key(id: Json) -> Key {
    Key::of(&[b"gemini message", id.name().as_bytes()])
}

fn count_tokens(key: Key, record: Json, cx: &mut Context) {
    let usage = record.get("tokens");
    if usage.is_object() {
        let [input, cached, tool, output, thoughts] =
            ["input", "cached", "tool", "output", "thoughts"].map(|name| usage.get(name).count());
        let tokens = Tokens {
            input: input.saturating_sub(cached) + tool,
            output: output + thoughts,
            cache_read: cached,
            cache_write: 0,
        };
        cx.reply(key.part(record.get("timestamp").name()), tokens);
    }
}
