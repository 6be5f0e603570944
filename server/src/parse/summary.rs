//! What is remembered of a session between parse jobs, beside its messages.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rookery_protocol::Kind;
use rookery_transcript::{Digest, Facts, Message};
use serde::{Deserialize, Serialize};

use super::outputs::Output;

const MAX_TOOLS: usize = 500;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub digest: Digest,
    pub facts: Facts,
    /// Given to the next message that has no time of its own.
    pub(super) last_time: Option<Timestamp>,
    pub(super) outputs: Vec<Output>,
    pub(super) kinds: BTreeSet<Kind>,
    pub(super) tools: BTreeSet<String>,
}

impl Summary {
    pub fn decode(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub(super) fn observe(&mut self, message: &Message) {
        self.digest.observe(message);
        self.kinds.insert(message.kind);
        if message.kind == Kind::ToolCall && self.tools.len() < MAX_TOOLS {
            self.tools.extend(message.tool.as_deref().map(str::to_lowercase));
        }
    }
}
