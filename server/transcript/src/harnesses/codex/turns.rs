//! Finds the turns that were taken back, by a rollback in this file or by a revert in a later one.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::{Document, Json};
use crate::lines::without_padding;
use crate::recent::push_recent;
use crate::text::label;

const MAX_TURNS: usize = 512;

/// The place in a rollout from which its records no longer belong to their thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryEnd {
    ordinal: Option<u64>,
    offset: Option<u64>,
}

impl HistoryEnd {
    /// None of the rollout belongs to the thread.
    pub const START: Self = Self { ordinal: None, offset: Some(0) };

    /// Ordinals stay right when a file's bytes have moved, so they go first.
    fn excludes(self, ordinal: Option<u64>, offset: u64) -> bool {
        match ordinal.zip(self.ordinal) {
            Some((ordinal, end)) => ordinal >= end,
            None => self.offset.is_some_and(|end| offset >= end),
        }
    }
}

/// What the header of a rollout says about the history before its own records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HistoryBase {
    /// There is none.
    Empty,
    /// It is another rollout, up to this place.
    Rollout { id: String, end: HistoryEnd },
}

impl HistoryBase {
    /// Returns `None` unless the bytes start with a header that says.
    pub fn of_header(bytes: &[u8]) -> Option<Self> {
        let header = Document::prefix(without_padding(bytes)).ok()?;
        let meta = header.root().get("payload");
        let base = meta.get("history_base");
        let Some(id) = label(base.get("rollout_id").or(base.get("thread_id")).name()) else {
            return (meta.get("history_mode").name() == "paginated").then_some(Self::Empty);
        };
        let ordinal = base.get("end_ordinal_exclusive").number();
        let offset = base.get("end_byte_offset").number();
        Some(Self::Rollout { id, end: HistoryEnd { ordinal, offset } })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Turns {
    /// Set if a revert has continued the thread in another file.
    pub end: Option<HistoryEnd>,
    /// Where each prompt's turn starts. Codex counts a prompt sent during a turn as one too.
    starts: Vec<u64>,
    /// Where a turn began that has no prompt yet.
    begun_at: Option<u64>,
}

impl Turns {
    pub fn begin(&mut self, cx: &Context) {
        self.begun_at = Some(cx.span.offset);
    }

    /// Takes in a record, after it has given its messages.
    pub fn note(&mut self, record: Json, is_prompt: bool, cx: &mut Context) {
        let offset = cx.span.offset;
        if is_prompt {
            push_recent(&mut self.starts, MAX_TURNS, self.begun_at.take().unwrap_or(offset));
        }
        if self.end.is_some_and(|end| end.excludes(record.get("ordinal").number(), offset)) {
            cx.undo(offset..offset + 1);
        }
    }

    pub fn roll_back(&mut self, count: usize, cx: &mut Context) {
        self.begun_at = None;
        let first = self.starts.len().saturating_sub(count);
        if let Some(start) = self.starts.drain(first..).next() {
            cx.undo(start..cx.span.offset);
        }
    }
}
