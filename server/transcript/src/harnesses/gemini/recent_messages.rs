//! Remembers enough of the latest messages to withdraw them, and to recognize copies of them.

use serde::{Deserialize, Serialize};

use super::{Occurrence, shell_escape, tools};
use crate::Key;
use crate::context::Context;
use crate::recent::push_recent;

const MAX_MESSAGES: usize = 256;
const MAX_FINGERPRINTS: usize = 384;
/// Withdrawn for a message whose calls are no longer remembered.
const ASSUMED_CALLS: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct RecentMessages {
    /// Each message's key and how many calls it made, in order.
    messages: Vec<(Key, usize)>,
    /// Checksums of texts, and of the ids of calls and results.
    fingerprints: Vec<u32>,
    pub has_forgotten: bool,
}

impl RecentMessages {
    pub fn has_message(&self, key: Key) -> bool {
        self.position(key).is_some()
    }

    pub fn remember(&mut self, key: Key, calls: usize) {
        match self.position(key) {
            Some(index) => self.messages[index].1 = calls.max(self.messages[index].1),
            None => {
                let forgotten = push_recent(&mut self.messages, MAX_MESSAGES, (key, calls));
                self.has_forgotten |= forgotten.is_some();
            }
        }
    }

    /// Whether this text is more than a copy. It is remembered either way.
    pub fn is_new(&mut self, text: &str, occurrence: Occurrence) -> bool {
        let mut visible = text.as_bytes().to_vec();
        visible.retain(|byte| !byte.is_ascii_whitespace());
        let fingerprint = xxhash_rust::xxh3::xxh3_64(&visible) as u32;
        let is_known = visible.is_empty() || self.fingerprints.contains(&fingerprint);
        if !is_known {
            self.has_forgotten |=
                push_recent(&mut self.fingerprints, MAX_FINGERPRINTS, fingerprint).is_some();
        }
        occurrence == Occurrence::First || occurrence == Occurrence::Repeated && !is_known
    }

    /// Takes back this message and all that followed it.
    pub fn rewind(&mut self, key: Key, cx: &mut Context) {
        let is_full = self.messages.len() == MAX_MESSAGES;
        // A message that has been forgotten came before all that are remembered.
        let Some(first) = self.position(key).or(is_full.then_some(0)) else { return };
        for (key, calls) in self.messages.split_off(first) {
            withdraw(key, calls, cx);
        }
    }

    pub fn withdraw(&mut self, key: Key, cx: &mut Context) {
        let calls = self.position(key).map_or(ASSUMED_CALLS, |index| self.messages.remove(index).1);
        withdraw(key, calls, cx);
    }

    fn position(&self, key: Key) -> Option<usize> {
        self.messages.iter().rposition(|(known, _)| *known == key)
    }
}

fn withdraw(key: Key, calls: usize, cx: &mut Context) {
    cx.withdraw(key);
    cx.set_superseded(&[key.part("thinking"), shell_escape::call_key(key)], true);
    (0..calls).for_each(|index| cx.withdraw(tools::call_key(key, index)));
}
