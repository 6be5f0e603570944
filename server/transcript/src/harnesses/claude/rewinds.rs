//! Finds the turns that a rewind took back.
//!
//! Claude Code writes no record of a rewind. It leaves the turns in the file, and gives the next
//! prompt the same parent as the first one that was undone.

use serde::{Deserialize, Serialize};

use crate::Key;
use crate::context::Context;
use crate::json::Json;
use crate::recent::push_recent;

const MAX_TURNS: usize = 128;

#[derive(Default, Serialize, Deserialize)]
pub struct Rewinds {
    turns: Vec<Turn>,
    /// Where a prompt entered the queue, if no message has come since.
    queued_at: Option<u64>,
    /// Records name their parents, so a prompt without one starts the conversation over.
    has_parents: bool,
}

#[derive(Serialize, Deserialize)]
struct Turn {
    id: Key,
    parent: Key,
    offset: u64,
    /// The prompt's key, if it was emitted earlier, from the queue.
    queued: Option<Key>,
}

impl Rewinds {
    pub fn note_enqueue(&mut self, cx: &Context) {
        self.queued_at = Some(cx.span.offset);
    }

    /// Takes in a message that starts no turn.
    pub fn note_message(&mut self, record: Json) {
        self.queued_at = None;
        self.note_parent(record);
    }

    pub fn note_parent(&mut self, record: Json) {
        let parent = id(record.get("parentUuid"));
        self.has_parents |= self.turns.last().is_some_and(|turn| turn.id == parent);
    }

    pub fn start_turn(&mut self, record: Json, queued: Option<Key>, cx: &mut Context) {
        let queued_at = self.queued_at.take();
        let parent = record.get("parentUuid");
        let turn =
            Turn { id: id(record.get("uuid")), parent: id(parent), offset: cx.span.offset, queued };
        let is_written_again = self.turns.iter().any(|known| known.id == turn.id);
        if parent.raw().is_empty() || record.get("isSidechain").is_true() || is_written_again {
            return;
        }
        let first_undone = self.turns.iter().rposition(|known| known.parent == turn.parent);
        if let Some(index) = first_undone.filter(|_| parent.exists() || self.has_parents) {
            cx.undo(self.turns[index].offset..queued_at.unwrap_or(turn.offset));
            self.turns
                .drain(index..)
                .filter_map(|turn| turn.queued)
                .for_each(|key| cx.withdraw(key));
        }
        push_recent(&mut self.turns, MAX_TURNS, turn);
    }
}

fn id(uuid: Json) -> Key {
    Key::of(&[uuid.name().as_bytes()])
}
