//! Gives each record a stable key, and tells apart records that share an id or a time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::json::Json;
use crate::recent::{push_recent, take};

const RECENT_IDS: usize = 64;
const RECENT_TIMES: usize = 24;

#[derive(Default, Serialize, Deserialize)]
pub struct KeyGenerator {
    ids: Vec<Seen<u32>>,
    times: Vec<Seen<i64>>,
    /// The latest time that has dropped out of `times`. Anything up to it may have been seen.
    forgotten_until: Option<i64>,
    late_records: usize,
}

#[derive(Serialize, Deserialize)]
struct Seen<T> {
    key: Key,
    repeats: usize,
    /// For an id, a checksum of its latest content; for a time, its milliseconds.
    detail: T,
}

impl KeyGenerator {
    /// An id that comes again is the same message only if its content is the same too.
    pub fn by_id(&mut self, id: Key, content: Json) -> Key {
        let checksum = xxhash_rust::xxh3::xxh3_64(content.raw()) as u32;
        let repeats = take(&mut self.ids, |seen| seen.key == id)
            .map_or(0, |seen| seen.repeats + usize::from(seen.detail != checksum));
        push_recent(&mut self.ids, RECENT_IDS, Seen { key: id, repeats, detail: checksum });
        id.nth(repeats)
    }

    /// Never gives the same key twice, even if times repeat, run backwards or are missing.
    pub fn by_time(&mut self, what: &str, time: Option<Timestamp>) -> Key {
        let time = time.map_or(-1, |time| time.as_millisecond());
        let key = Key::of(&[b"time", what.as_bytes(), &time.to_le_bytes()]);
        let repeats = match take(&mut self.times, |seen| seen.key == key) {
            Some(seen) => seen.repeats + 1,
            None if Some(time) > self.forgotten_until => 0,
            None => {
                self.late_records += 1;
                return key.part("straggler").nth(self.late_records);
            }
        };
        let forgotten =
            push_recent(&mut self.times, RECENT_TIMES, Seen { key, repeats, detail: time });
        self.forgotten_until = self.forgotten_until.max(forgotten.map(|seen| seen.detail));
        key.nth(repeats)
    }
}
