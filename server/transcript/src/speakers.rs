//! Tells a person's words from what only takes the user's role.

use rookery_protocol::Kind;

use crate::Key;
use crate::context::Context;

impl Context<'_> {
    /// The kind of a message that a harness files under `kind`. A subagent's prompts come from the
    /// agent that started it, except in the history that it copied from that agent.
    pub(crate) fn speaker(&self, kind: Kind) -> Kind {
        let is_subagent = self.session.is_subagent || self.session.facts.parent.is_some();
        if kind == Kind::User && is_subagent && !self.copied { Kind::AgentMessage } else { kind }
    }

    /// Whether the record at hand has given a prompt, from a person or from an agent.
    pub fn has_added_prompt(&self) -> bool {
        let added = self.out.messages.iter().rev();
        added.take_while(|message| message.record == self.span).any(|message| {
            matches!(message.kind, Kind::User | Kind::AgentMessage) && message.tool.is_none()
        })
    }

    /// Emits what a person is known to have typed, even in a subagent's session.
    pub fn add_typed(&mut self, key: Key, text: &str) {
        if !text.trim().is_empty() {
            self.emit(key, Kind::User, text.to_owned());
        }
    }

    /// Emits what a person answered to a call of `tool`, or typed when declining it. The result
    /// that quotes these words keeps its text, so that its address shows what it always did.
    pub fn add_answer(&mut self, result: Key, tool: &str, words: &str) {
        let words = words.trim();
        if !words.is_empty() {
            let message = self.emit(result.part("answer"), Kind::User, words.to_owned());
            message.tool = crate::text::label(tool);
        }
    }
}
