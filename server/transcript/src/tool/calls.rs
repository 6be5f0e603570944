//! Remembers tool calls until their results have come.

use serde::{Deserialize, Serialize};

use super::CallPurpose;
use crate::recent::push_recent;
use crate::text::bounded;
use crate::{Key, Outcome};

const MAX_CALLS: usize = 128;
/// An answered call stays for a while, as more may be reported about it.
const MAX_ANSWERED: usize = 8;
const MAX_TOOL_NAME_BYTES: usize = 96;

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCallState {
    pub key: Key,
    pub tool: Option<String>,
    pub purpose: CallPurpose,
    /// What earlier records have reported about the result.
    pub outcome: Outcome,
    /// The length of the output that such a record has already shown.
    pub shown_bytes: usize,
    pub answered: bool,
    pub is_command: bool,
}

impl ToolCallState {
    pub fn new(key: Key, tool: &str, purpose: CallPurpose) -> Self {
        let tool = bounded(tool, MAX_TOOL_NAME_BYTES);
        Self {
            key,
            tool,
            purpose,
            outcome: Outcome::default(),
            shown_bytes: 0,
            answered: false,
            is_command: false,
        }
    }

    pub fn tool(&self) -> &str {
        self.tool.as_deref().unwrap_or_default()
    }
}

/// Recent calls by the harness's id, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct RecentCalls(Vec<(Key, ToolCallState)>);

impl RecentCalls {
    pub fn open(&mut self, id: &str, call: ToolCallState) {
        self.0.retain(|(_, known)| known.key != call.key);
        let mut answered = self.0.iter().filter(|(_, call)| call.answered).count();
        self.0.retain(|(_, call)| {
            let expired = call.answered && answered > MAX_ANSWERED;
            answered -= usize::from(expired);
            !expired
        });
        push_recent(&mut self.0, MAX_CALLS, (Key::of(&[id.as_bytes()]), call));
    }

    /// Of several calls with this id, the one that has waited longest, else the latest.
    pub fn find(&mut self, id: &str) -> Option<&mut ToolCallState> {
        let id = Key::of(&[id.as_bytes()]);
        let waiting = self.0.iter().position(|(known, call)| *known == id && !call.answered);
        let index = waiting.or_else(|| self.0.iter().rposition(|(known, _)| *known == id))?;
        Some(&mut self.0[index].1)
    }

    /// For a result that names its tool and no id: the oldest such call then goes by that name.
    pub fn name_oldest_waiting(&mut self, tool: &str) {
        if let Some((id, _)) =
            self.0.iter_mut().find(|(_, call)| !call.answered && call.tool() == tool)
        {
            *id = Key::of(&[tool.as_bytes()]);
        }
    }

    pub fn answer(&mut self, id: &str, outcome: Outcome) {
        if let Some(call) = self.find(id) {
            call.answered = true;
            call.outcome = outcome;
        }
    }
}
