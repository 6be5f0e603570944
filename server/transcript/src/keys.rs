//! Gives records keys that stay put, and keeps apart those that share an id or a time.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::json::Json;

const RECENT_IDS: usize = 64;
const RECENT_TIMES: usize = 24;

#[derive(Default, Serialize, Deserialize)]
pub struct Keys {
    ids: VecDeque<Seen<u32>>,
    times: VecDeque<Seen<i64>>,
    /// The latest time that has dropped out of `times`. Anything up to it may have been seen.
    forgotten_until: Option<i64>,
    stragglers: usize,
}

#[derive(Serialize, Deserialize)]
struct Seen<T> {
    key: Key,
    repeats: usize,
    /// For an id, a checksum of its latest content; for a time, its milliseconds.
    detail: T,
}

impl Keys {
    /// An id that comes again is the same message only if its content is the same too.
    pub fn by_id(&mut self, id: Key, content: Json) -> Key {
        let checksum = xxhash_rust::xxh3::xxh3_64(content.raw()) as u32;
        let repeats = take(&mut self.ids, id)
            .map_or(0, |seen| seen.repeats + usize::from(seen.detail != checksum));
        if self.ids.len() >= RECENT_IDS {
            self.ids.pop_front();
        }
        self.ids.push_back(Seen { key: id, repeats, detail: checksum });
        id.nth(repeats)
    }

    /// Never gives the same key twice, even if times repeat, run backwards or are missing.
    pub fn by_time(&mut self, what: &str, time: Option<Timestamp>) -> Key {
        let time = time.map_or(-1, |time| time.as_millisecond());
        let key = Key::of(&[b"time", what.as_bytes(), &time.to_le_bytes()]);
        let repeats = match take(&mut self.times, key) {
            Some(seen) => seen.repeats + 1,
            None if Some(time) > self.forgotten_until => 0,
            None => {
                self.stragglers += 1;
                return key.part("straggler").nth(self.stragglers);
            }
        };
        if self.times.len() >= RECENT_TIMES {
            let forgotten = self.times.pop_front().map(|seen| seen.detail);
            self.forgotten_until = self.forgotten_until.max(forgotten);
        }
        self.times.push_back(Seen { key, repeats, detail: time });
        key.nth(repeats)
    }
}

fn take<T>(recent: &mut VecDeque<Seen<T>>, key: Key) -> Option<Seen<T>> {
    recent.remove(recent.iter().position(|seen| seen.key == key)?)
}
