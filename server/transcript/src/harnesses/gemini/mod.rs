//! Gemini CLI: a log in which a message is written again, under its id, as it progresses.

mod prompt;
mod recent_messages;
mod shell_escape;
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
use prompt::Prompts;
use recent_messages::RecentMessages;

/// What Gemini CLI makes the model say after a summary.
const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the additional context!";
/// Copies are written in one burst.
const BURST_MILLISECONDS: i64 = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Gemini {
    recent: RecentMessages,
    is_subagent: bool,
    prompts: Prompts,
    /// While the history that a compaction kept is appended again: since when, and how to take it.
    burst: Option<(Option<Timestamp>, Occurrence)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Occurrence {
    First,
    /// History that is written again. Only what is not remembered counts as new.
    Repeated,
    /// History that is written again after some was forgotten, so none of it counts as new.
    RepeatedAndForgotten,
}

impl Gemini {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        cx.revises = true;
        let set = record.get("$set");
        let rewind = record.get("$rewindTo");
        if record.get("type").name() == "gone" {
            self.recent.withdraw(message_key(record.get("id")), cx);
        } else if record.get("type").exists() {
            self.appended(record, cx);
        } else if rewind.exists() {
            self.recent.rewind(message_key(rewind), cx);
        } else if record.get("$patch").exists() {
            // A patch trims what the model will be given. What was said stays as it was.
            self.burst = None;
        } else if set.exists() || record.get("sessionId").exists() {
            self.header(set.or(record), cx);
        } else {
            cx.count_unknown(&[record.fields().next().map_or("", |(name, _)| name.name())]);
        }
    }

    fn header(&mut self, header: Json, cx: &mut Context) {
        cx.set_time(header.get("startTime").time());
        self.is_subagent |= header.get("kind").name() == "subagent";
        cx.session.is_subagent |= self.is_subagent;
        let facts = &mut cx.session.facts;
        let directory = header.get("directories").items().next();
        facts.cwd = facts.cwd.take().or_else(|| path(&directory?.text()));
        // A subagent's summary is its answer.
        if !self.is_subagent {
            update(&mut facts.title, &header.get("summary").text());
        }
        let occurrence = self.repeat_occurrence();
        for message in header.get("messages").items() {
            if !self.recent.has_message(message_key(message.get("id"))) {
                self.message(message, occurrence, cx);
            }
        }
    }

    fn appended(&mut self, record: Json, cx: &mut Context) {
        let time = record.get("timestamp").time();
        let milliseconds = |time: Option<Timestamp>| time.map_or(0, |time| time.as_millisecond());
        let is_reply = record.get("type").name() == "gemini";
        // A reply is recorded as a string, and copied as the parts that the model is given.
        let is_copy = is_reply && record.get("content").is_array() && !record.get("model").exists();
        self.burst.take_if(|(start, _)| {
            (milliseconds(time) - milliseconds(*start)).abs() > BURST_MILLISECONDS
                || is_reply && !is_copy
        });
        if is_copy && self.burst.is_none() {
            self.burst = Some((time, self.repeat_occurrence()));
        }
        self.message(
            record,
            self.burst.map_or(Occurrence::First, |(_, occurrence)| occurrence),
            cx,
        );
    }

    fn repeat_occurrence(&self) -> Occurrence {
        if self.recent.has_forgotten {
            Occurrence::RepeatedAndForgotten
        } else {
            Occurrence::Repeated
        }
    }

    fn message(&mut self, record: Json, occurrence: Occurrence, cx: &mut Context) {
        cx.set_time(record.get("timestamp").time());
        let id = record.get("id");
        let key = if id.name().is_empty() { cx.key_by_time("message") } else { message_key(id) };
        let content = record.get("content");
        self.recent.remember(key, tools::calls(record).count());
        match record.get("type").name() {
            "user" => self.prompts.read(key, record, occurrence, &mut self.recent, cx),
            "gemini" | "info" | "warning" | "error"
                if occurrence == Occurrence::RepeatedAndForgotten => {}
            "gemini" => self.reply(key, record, occurrence, cx),
            "info" | "warning" | "error" => {
                cx.add_message(key, Kind::System, content_text(content))
            }
            other => cx.count_unknown(&[other]),
        }
    }

    fn reply(&mut self, key: Key, record: Json, occurrence: Occurrence, cx: &mut Context) {
        let mut thinking = String::new();
        let mut pieces = Vec::new();
        for thought in record.get("thoughts").items() {
            push_line(&mut thinking, &thought.get("subject").text());
            push_line(&mut thinking, &thought.get("description").text());
        }
        for part in record.get("content").items() {
            let text = prompt::part_text(part);
            if part.get("thought").is_true() {
                // A copy words its thoughts differently, so they could not be recognized.
                push_line(&mut thinking, if occurrence == Occurrence::First { &text } else { "" });
            } else if !text.is_empty() && text != ACKNOWLEDGEMENT {
                pieces.push(text);
            }
        }
        if self.recent.is_new(&thinking, occurrence) {
            cx.add_message(key.part("thinking"), Kind::Thinking, thinking);
        }
        // A copy may hold one reply in the pieces in which it was streamed, or several replies.
        if self.recent.is_new(&pieces.concat(), occurrence) {
            if pieces.len() > 1 {
                pieces.retain(|piece| self.recent.is_new(piece, occurrence));
            }
            cx.add_message(key, Kind::Assistant, pieces.concat());
        }
        for (index, call) in tools::calls(record).enumerate() {
            tools::call(tools::call_key(key, index), call, occurrence, &mut self.recent, cx);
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
            ..Tokens::default()
        };
        cx.add_reply(key.part(record.get("timestamp").name()), tokens);
    }
}
