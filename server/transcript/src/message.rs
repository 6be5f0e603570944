//! What a parser makes of a record.

use jiff::Timestamp;
use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

/// Identifies a message within its session, or a model reply among its owner's sessions.
///
/// Addresses hang on it, so it must not change when the parser changes, when the record moves in
/// a rewritten file, or when text in the record is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub u64);

impl Key {
    pub fn of(parts: &[&[u8]]) -> Self {
        Self(parts.iter().fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part, seed)))
    }
}

/// Where a record lies in its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub failed: bool,
    pub exit_code: Option<i32>,
}

/// Something that a message shows to have happened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// A shell command was started.
    Ran,
    Edited {
        path: String,
    },
    /// The session's own git command reported this commit.
    Committed {
        id: String,
        subject: String,
    },
    OpenedPullRequest {
        url: String,
    },
    /// A subagent with this harness id was started.
    Spawned {
        session_id: String,
    },
}

/// One message. A later message with the same key replaces it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub key: Key,
    pub kind: Kind,
    pub time: Option<Timestamp>,
    pub text: String,
    /// The tool's name, on a call and on its result.
    pub tool: Option<String>,
    /// On a result, the call that it answers.
    pub call: Option<Key>,
    pub outcome: Outcome,
    pub effects: Vec<Effect>,
    /// The file name of the output source that holds the whole text, when `text` is a preview.
    pub spill: Option<String>,
    /// The file itself marks this as history copied from another session.
    pub copied: bool,
    pub record: Span,
}
