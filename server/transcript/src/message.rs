//! The parser's output: messages, model replies and their effects.

use jiff::Timestamp;
use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::Outcome;

/// Identifies a message within its session, or a model reply among its owner's sessions.
///
/// Addresses depend on it, so it must not change when the parser changes, when the record moves in
/// a rewritten file, or when text in the record is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub u64);

impl Key {
    pub fn of(parts: &[&[u8]]) -> Self {
        Self(parts.iter().fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part, seed)))
    }

    /// The key of the reply that stands for a whole session, where only its totals are recorded.
    pub fn of_totals(session_id: &str) -> Self {
        Self::of(&[b"totals", session_id.as_bytes()])
    }

    /// The key of a named part of what this key identifies.
    pub(crate) fn part(self, name: &str) -> Self {
        Self::of(&[&self.0.to_le_bytes(), name.as_bytes()])
    }

    /// The key of one in a series. The first keeps this key, so a series can grow from one.
    pub(crate) fn nth(self, index: usize) -> Self {
        match index {
            0 => self,
            _ => Self::of(&[&self.0.to_le_bytes(), &(index as u64).to_le_bytes()]),
        }
    }
}

/// Where a record lies in its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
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
    /// The session's own git command made a commit with this subject, and printed no id.
    CommittedQuietly {
        subject: String,
    },
}

/// One message. It is the same message when it comes again with the same key and text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub key: Key,
    pub kind: Kind,
    pub time: Option<Timestamp>,
    pub text: String,
    /// The tool's name, on a call, on its result, and on what a person answered to it.
    pub tool: Option<String>,
    /// On a result, the call that it answers.
    pub call: Option<Key>,
    pub outcome: Outcome,
    pub effects: Vec<Effect>,
    /// On the result of an edit, what it changed. This goes into clues, and is not stored.
    pub applied: Option<crate::changes::AppliedEdit>,
    /// The file name of the output source that holds the whole text, when `text` is a preview.
    pub spill: Option<String>,
    /// The file itself marks this as history copied from another session.
    pub copied: bool,
    /// If this file has already given a message with this key, this is its newer text.
    pub revises: bool,
    /// A query to Rookery or its answer, which only repeats what other sessions hold.
    pub echo: bool,
    pub record: Span,
}

/// What some bytes held, in the order of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parsed {
    pub messages: Vec<Message>,
    pub replies: Vec<crate::Reply>,
    /// Messages that a rewind or a revert took back. They stay, marked superseded. This
    /// applies after `messages`, so a key that comes again must be taken out of it.
    pub withdrawn: Vec<Key>,
    /// Messages on a branch that the session has returned to. This applies before `withdrawn`.
    pub restored: Vec<Key>,
    /// Stretches of the source that a rewind took back. Their messages are marked in the same way.
    pub undone: Vec<std::ops::Range<u64>>,
    pub relayed: Vec<crate::SubagentAction>,
}
