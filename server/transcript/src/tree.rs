//! Follows the active branch of a file whose records each name their parent.

use serde::{Deserialize, Serialize};

use crate::Key;
use crate::context::Context;
use crate::json::Json;
use crate::recent::push_recent;

/// A move to a record that is older than these is not noticed.
const MAX_RECORDS: usize = 2048;
const MAX_MESSAGES_PER_RECORD: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct RecordTree(Vec<Record>);

#[derive(Serialize, Deserialize)]
struct Record {
    id: u32,
    parent: Option<u32>,
    messages: Vec<Key>,
    is_active: bool,
}

impl RecordTree {
    /// Notes the record that has just been read, as the next on the active branch.
    pub fn push(&mut self, id: Json, cx: &Context) {
        let parent = self.tip();
        let messages = cx.emitted_keys().take(MAX_MESSAGES_PER_RECORD).collect();
        let record = Record { id: checksum(id), parent, messages, is_active: true };
        push_recent(&mut self.0, MAX_RECORDS, record);
    }

    /// Makes the branch that ends at `parent` the active one. `null` leaves no record active.
    pub fn move_to(&mut self, parent: Json, cx: &mut Context) {
        let mut wanted = parent.exists().then(|| checksum(parent));
        if parent.raw().is_empty() || wanted == self.tip() {
            return;
        }
        // The parent's line may have been unreadable, which takes nothing back.
        if wanted.is_some_and(|id| self.0.iter().all(|record| record.id != id)) {
            return;
        }
        for record in self.0.iter_mut().rev() {
            let is_active = wanted == Some(record.id);
            if is_active {
                wanted = record.parent;
            }
            if is_active != record.is_active {
                record.is_active = is_active;
                cx.set_superseded(&record.messages, !is_active);
            }
        }
    }

    fn tip(&self) -> Option<u32> {
        self.0.iter().rfind(|record| record.is_active).map(|record| record.id)
    }
}

fn checksum(id: Json) -> u32 {
    xxhash_rust::xxh3::xxh3_64(id.raw()) as u32
}
