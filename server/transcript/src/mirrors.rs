//! Pairs the two records in which a harness writes one text, whichever comes first.
//!
//! Either may be missing, so neither side can simply be ignored.

use std::collections::VecDeque;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

const MAX_UNPAIRED: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    /// The conversation as the model saw it.
    History,
    /// The account kept for the user interface.
    Event,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Mirrors {
    unpaired: VecDeque<(Side, u64)>,
}

impl Mirrors {
    /// Whether the other side has just told this text. If not, it may do so later.
    pub fn repeats(&mut self, side: Side, kind: Kind, text: &str) -> bool {
        if text.trim_ascii().is_empty() {
            return false;
        }
        // The sides join a text's parts with different white space.
        let mut visible = text.as_bytes().to_vec();
        visible.retain(|byte| !byte.is_ascii_whitespace());
        let print = xxhash_rust::xxh3::xxh3_64_with_seed(&visible, kind as u64);
        if let Some(index) = self.unpaired.iter().position(|it| it.0 != side && it.1 == print) {
            self.unpaired.remove(index);
            return true;
        }
        if self.unpaired.len() >= MAX_UNPAIRED {
            self.unpaired.pop_front();
        }
        self.unpaired.push_back((side, print));
        false
    }

    /// From here on, an equal text is a new message.
    pub fn clear(&mut self) {
        self.unpaired.clear();
    }
}
