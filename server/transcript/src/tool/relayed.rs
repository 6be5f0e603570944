//! A subagent's edits and commands, as its parent's file repeats them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CallPurpose, ToolInput};
use crate::changes::AppliedEdit;
use crate::context::Context;
use crate::recent::{push_recent, take};
use crate::{Effect, Key, Outcome};

const MAX_OPEN_CALLS: usize = 32;

/// It is no message in the parent, but may be the only trace of the subagent's work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubagentAction {
    pub key: Key,
    /// When the call was made.
    pub time: Timestamp,
    /// Those of the call and, once it has ended, those of its result.
    pub effects: Vec<Effect>,
    pub step: SubagentStep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubagentStep {
    Call { text: String },
    Result { outcome: Outcome, applied: Option<AppliedEdit> },
}

#[derive(Serialize, Deserialize)]
pub struct RelayedCall {
    key: Key,
    time: Timestamp,
    purpose: CallPurpose,
    effects: Vec<Effect>,
}

impl Context<'_> {
    pub fn add_subagent_call(&mut self, id: &str, time: Option<Timestamp>, input: ToolInput) {
        let Some(time) = time.or(self.time).filter(|_| !self.copied) else { return };
        let key = Key::of(&[b"relayed", id.as_bytes()]);
        self.session.commits.observe_call(key, &input);
        let ToolInput { text, effects, purpose } = input;
        let call = RelayedCall { key, time, purpose, effects: effects.clone() };
        take(&mut self.session.relayed_calls, |known| known.key == key);
        push_recent(&mut self.session.relayed_calls, MAX_OPEN_CALLS, call);
        self.relay(SubagentAction { key, time, effects, step: SubagentStep::Call { text } });
    }

    pub fn add_subagent_result(
        &mut self,
        id: &str,
        output: &str,
        outcome: Outcome,
        applied: Option<AppliedEdit>,
    ) {
        let key = Key::of(&[b"relayed", id.as_bytes()]);
        let call = take(&mut self.session.relayed_calls, |call| call.key == key);
        let Some(RelayedCall { time, purpose, mut effects, .. }) = call else { return };
        effects.extend(self.session.commits.effects(key, purpose, output, outcome));
        self.relay(SubagentAction {
            key,
            time,
            effects,
            step: SubagentStep::Result { outcome, applied },
        });
    }
}
