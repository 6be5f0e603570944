//! Shows messages with identical text as one hit, with a count of the copies.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tantivy::Term;

use crate::error::Result;
use crate::scoped::{DocAddress, ScopedIndex};
use crate::storage::schema::FIELDS;
use crate::storage::segment::docs;

#[derive(Clone, Copy)]
pub struct DuplicateGroup {
    pub representative: DocAddress,
    pub others: u32,
}

pub struct Deduplicator<'a> {
    index: &'a ScopedIndex<'a>,
    enabled: bool,
    /// By text hash.
    groups: HashMap<u64, DuplicateGroup>,
}

impl<'a> Deduplicator<'a> {
    pub fn new(index: &'a ScopedIndex<'a>, enabled: bool) -> Self {
        Self { index, enabled, groups: HashMap::new() }
    }

    /// How many copies fold into this message, or `None` if it folds into another.
    pub fn copies(&mut self, message: DocAddress) -> Result<Option<u32>> {
        let group = self.group(message)?;
        Ok((group.representative == message).then_some(group.others))
    }

    pub fn group(&mut self, message: DocAddress) -> Result<DuplicateGroup> {
        if !self.enabled {
            return Ok(DuplicateGroup { representative: message, others: 0 });
        }
        let hash = self.index.segment_of(message).segment.text_hashes.get_val(message.doc);
        Ok(match self.groups.entry(hash) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(find_group(self.index, message, hash)?),
        })
    }
}

fn find_group(index: &ScopedIndex, member: DocAddress, hash: u64) -> Result<DuplicateGroup> {
    // The oldest wins, so a copy that arrives between two pages does not move the hit.
    let precedence = |address: DocAddress| {
        let scoped = index.segment_of(address);
        let position = scoped.position(address.doc);
        let flags = scoped.segment.table.docs[address.doc as usize].flags;
        (flags.duplicate_rank(), position.time(), position, address)
    };
    let term = Term::from_field_u64(FIELDS.text_hash, hash);
    let mut best = precedence(member);
    let mut others = 0;
    for (number, scoped) in index.numbered_segments() {
        for doc in docs(scoped.segment.postings(&term)?) {
            let address = DocAddress { segment_ord: number, doc };
            if address != member && scoped.is_in_scope(doc) {
                others += 1;
                best = best.min(precedence(address));
            }
        }
    }
    let (.., representative) = best;
    Ok(DuplicateGroup { representative, others })
}
