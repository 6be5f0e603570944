//! The interface through which a harness's module adds messages and updates the session's state.

use jiff::Timestamp;
use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::duplicates::{Duplicates, Side};
use crate::json::Json;
use crate::keys::KeyGenerator;
use crate::text::label;
use crate::tool::commits::RecentCommits;
use crate::tool::relayed::RelayedCall;
use crate::tool::{RecentCalls, ToolCallState, ToolInput};
use crate::{
    Diagnostics, Facts, Key, Message, Outcome, ParseProblemCode, Parsed, Reply, Span, Tokens,
};

/// What is remembered between records, for any harness. Every part is bounded.
#[derive(Default, Serialize, Deserialize)]
pub struct SessionState {
    pub id: String,
    /// The file lies among another session's files, whether or not its records name a parent.
    pub is_subagent: bool,
    pub facts: Facts,
    pub diagnostics: Diagnostics,
    pub keys: KeyGenerator,
    pub calls: RecentCalls,
    pub commits: RecentCommits,
    pub relayed_calls: Vec<RelayedCall>,
    pub duplicates: Duplicates,
    latest_message: Option<Key>,
    latest_time: Option<Timestamp>,
}

impl SessionState {
    pub fn new(id: &str) -> Self {
        Self { id: label(id).unwrap_or_default(), ..Self::default() }
    }
}

/// What a harness's module is given along with each record.
pub struct Context<'a> {
    pub session: &'a mut SessionState,
    pub time: Option<Timestamp>,
    /// The record is history from another session.
    pub copied: bool,
    /// A later record may update any message of this one, not only its calls and results.
    pub revises: bool,
    pub(crate) out: &'a mut Parsed,
    line: u64,
    pub(crate) span: Span,
}

impl<'a> Context<'a> {
    pub fn new(session: &'a mut SessionState, out: &'a mut Parsed, line: u64, span: Span) -> Self {
        Self { session, time: None, copied: false, revises: false, out, line, span }
    }

    pub fn set_time(&mut self, time: Option<Timestamp>) {
        self.time = time;
        self.session.latest_time = time.or(self.session.latest_time);
        self.session.facts.born_at = self.session.facts.born_at.or(time);
    }

    /// The key of a record of type `what`: from its id if it has one, else from its time.
    pub fn key(&mut self, what: &str, id: Json, content: Json) -> Key {
        match id.name() {
            "" => self.key_by_time(what),
            id => self.session.keys.by_id(Key::of(&[what.as_bytes(), id.as_bytes()]), content),
        }
    }

    pub fn key_by_time(&mut self, what: &str) -> Key {
        self.session.keys.by_time(what, self.time)
    }

    /// Emits a message unless it is blank.
    pub fn add_message(&mut self, key: Key, kind: Kind, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.emit(key, self.speaker(kind), text);
        }
    }

    /// Emits a message unless the other side has already recorded the same text.
    pub fn add_message_once(&mut self, side: Side, key: Key, kind: Kind, text: impl Into<String>) {
        let text = text.into();
        if !self.session.duplicates.is_duplicate(side, kind, &text) {
            self.add_message(key, kind, text);
        }
    }

    /// Emits a tool call, and returns the state that its result will need.
    pub fn add_call(&mut self, key: Key, tool: &str, input: ToolInput) -> ToolCallState {
        let call = ToolCallState::new(key, tool, input.purpose);
        self.session.commits.observe_call(key, &input);
        let message = self.emit(key, Kind::ToolCall, input.text);
        message.tool = call.tool.clone();
        message.effects = input.effects;
        message.echo = call.purpose.queries_rookery;
        call
    }

    /// Emits a tool's result, even an empty one.
    pub fn add_result(
        &mut self,
        key: Key,
        call: Option<&ToolCallState>,
        text: String,
        outcome: Outcome,
    ) -> &mut Message {
        let effects =
            call.map(|call| self.session.commits.effects(call.key, call.purpose, &text, outcome));
        let message = self.emit(key, Kind::ToolResult, text);
        message.effects = effects.unwrap_or_default();
        message.outcome = outcome;
        if let Some(call) = call {
            message.tool = call.tool.clone();
            message.call = Some(call.key);
            message.echo = call.purpose.queries_rookery;
        }
        message
    }

    /// Emits the result of the open call with this id.
    pub fn add_result_by_id(
        &mut self,
        key: Key,
        id: &str,
        text: String,
        outcome: Outcome,
    ) -> &mut Message {
        let call = self.session.calls.find(id).cloned();
        self.session.calls.answer(id, outcome);
        self.add_result(key, call.as_ref(), text, outcome)
    }

    /// Attaches what an edit changed to its result, which has just been emitted.
    pub fn set_applied_edit(&mut self, applied: Option<crate::changes::AppliedEdit>) {
        let result = self.out.messages.iter_mut().rfind(|message| message.kind == Kind::ToolResult);
        result
            .into_iter()
            .zip(applied)
            .for_each(|(result, applied)| result.applied = Some(applied));
    }

    /// Records a subagent's edit or command that its parent's file repeats.
    pub fn relay(&mut self, action: crate::SubagentAction) {
        self.out.relayed.push(action);
    }

    /// A reply at this record's time, with the session's latest model, branch and directory.
    pub fn reply(&self, key: Key, tokens: Tokens) -> Reply {
        let reply = Reply::new(key, tokens, &self.session.facts);
        let time = self.time.or(self.session.latest_time);
        Reply { time, revises: self.revises, after: self.session.latest_message, ..reply }
    }

    /// Counts a reply, unless the record is history from another session.
    pub fn push_reply(&mut self, reply: Reply) {
        if !self.copied {
            self.out.replies.push(reply);
        }
    }

    pub fn add_reply(&mut self, key: Key, tokens: Tokens) {
        self.push_reply(self.reply(key, tokens));
    }

    /// Adds a reply's token counts. `names` are the fields for input, output, cache read and cache
    /// write.
    pub fn add_usage(&mut self, key: Key, usage: Json, names: [&str; 4]) {
        if usage.exists() {
            self.add_reply(key, Tokens::read(usage, names));
        }
    }

    /// Qualifies a key with the session's id, for replies whose ids are unique only within a
    /// session.
    pub fn within_session(&self, key: Key) -> Key {
        key.part(&self.session.id)
    }

    pub fn set_model(&mut self, model: Json) {
        crate::facts::update(&mut self.session.facts.model, &model.text());
    }

    /// Takes the facts that `record` has under the names `title`, `cwd`, `branch`, `remote` and `parent`.
    pub fn read_facts(&mut self, record: Json) {
        let facts = &mut self.session.facts;
        facts.enter(&record.get("cwd").text());
        facts.add_branch(&record.get("branch").text());
        for (fact, name) in [
            (&mut facts.title, "title"),
            (&mut facts.remote, "remote"),
            (&mut facts.parent, "parent"),
        ] {
            crate::facts::update(fact, &record.get(name).text());
        }
    }

    /// Withdraws a message, along with its result, its injected text and what a person answered.
    pub fn withdraw(&mut self, key: Key) {
        let parts = ["result", "injected", "answer", "typed"].map(|part| key.part(part));
        self.out.withdrawn.push(key);
        self.out.withdrawn.extend(parts);
        self.out.withdrawn.push(key.part("result").part("answer"));
    }

    /// Takes back the messages of the records that start in this stretch of the source.
    pub fn undo(&mut self, bytes: std::ops::Range<u64>) {
        self.out.undone.push(bytes);
    }

    /// Counts a record whose content is not JSON.
    pub fn count_malformed(&mut self) {
        self.session.diagnostics.note(ParseProblemCode::Malformed, "", self.line);
    }

    /// Counts a record, or a part of one, whose type is not known.
    pub fn count_unknown(&mut self, type_path: &[&str]) {
        self.session.diagnostics.note(
            ParseProblemCode::UnknownRecord,
            &type_path.join("/"),
            self.line,
        );
    }

    pub(crate) fn emit(&mut self, key: Key, kind: Kind, text: String) -> &mut Message {
        self.session.latest_message = Some(key);
        self.out.withdrawn.retain(|withdrawn| *withdrawn != key);
        self.out.messages.push_mut(Message {
            key,
            kind,
            time: self.time,
            text,
            tool: None,
            call: None,
            outcome: Outcome::default(),
            effects: Vec::new(),
            applied: None,
            spill: None,
            copied: self.copied,
            revises: self.revises || matches!(kind, Kind::ToolCall | Kind::ToolResult),
            echo: false,
            record: self.span,
        })
    }
}
