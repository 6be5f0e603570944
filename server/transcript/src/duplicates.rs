//! Finds texts that a harness writes twice: once in the model's history and once as an event.
//!
//! Either copy may come first or be missing, so neither can simply be ignored.

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::recent::{push_recent, take};

const MAX_UNPAIRED: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    /// The conversation as the model saw it.
    History,
    /// The events recorded for the user interface.
    Event,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Duplicates {
    unpaired: Vec<(Side, u64)>,
}

impl Duplicates {
    /// Whether the other side has recently recorded this text. If not, the text is remembered.
    pub fn is_duplicate(&mut self, side: Side, kind: Kind, text: &str) -> bool {
        if text.trim_ascii().is_empty() {
            return false;
        }
        // The sides join a text's parts with different white space.
        let mut visible = text.as_bytes().to_vec();
        visible.retain(|byte| !byte.is_ascii_whitespace());
        let fingerprint = xxhash_rust::xxh3::xxh3_64_with_seed(&visible, kind as u64);
        // Some releases of Codex repeat a turn's earlier reasoning with every new part of it.
        let recurs = kind == Kind::Thinking;
        let known = take(&mut self.unpaired, |&(known_side, known)| {
            known == fingerprint && (recurs || known_side != side)
        });
        if known.is_none() || recurs {
            push_recent(&mut self.unpaired, MAX_UNPAIRED, (side, fingerprint));
        }
        known.is_some()
    }

    /// From here on, an equal text is a new message.
    pub fn clear(&mut self) {
        self.unpaired.clear();
    }
}
