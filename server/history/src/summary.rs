//! What is remembered of a session between parse jobs, beside its messages. It is a stored format.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rookery_protocol::Kind;
use rookery_transcript::{Digest, Facts, Message};
use serde::{Deserialize, Serialize};

const MAX_TOOLS: usize = 500;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub digest: Digest,
    pub facts: Facts,
    /// Given to the next message that has no time of its own.
    pub last_time: Option<Timestamp>,
    pub outputs: Vec<Output>,
    pub kinds: BTreeSet<Kind>,
    pub tools: BTreeSet<String>,
    /// Set for a session with copies in several formats. It has the sources that may grow without
    /// the copies being compared again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub main_sources: Option<Vec<i64>>,
    /// The oldest call that still awaits its result, or a fix for its error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_open_call: Option<u32>,
}

impl Summary {
    pub fn decode(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub fn observe(&mut self, message: &Message) {
        self.digest.observe(message);
        self.kinds.insert(message.kind);
        if message.kind == Kind::ToolCall && self.tools.len() < MAX_TOOLS {
            self.tools.extend(message.tool.as_deref().map(str::to_lowercase));
        }
    }
}

/// A message whose whole text is in a file of its own.
#[derive(Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub number: u32,
    /// The source, generation and length that the message now shows.
    pub shown: Option<(i64, i32, i64)>,
}

impl Output {
    pub fn awaited(name: String, number: u32) -> Self {
        Self { name, number, shown: None }
    }
}
