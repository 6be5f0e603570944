//! Picks the one message that stands for all in scope with the same text.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tantivy::Term;

use crate::error::Result;
use crate::storage::layout::FIELDS;
use crate::storage::segment::docs;
use crate::view::{Address, View};

#[derive(Clone, Copy)]
struct Family {
    representative: Address,
    others: u32,
}

pub struct Folder<'a> {
    view: &'a View<'a>,
    enabled: bool,
    /// By text hash.
    families: HashMap<u64, Family>,
}

impl<'a> Folder<'a> {
    pub fn new(view: &'a View<'a>, enabled: bool) -> Self {
        Self { view, enabled, families: HashMap::new() }
    }

    /// How many copies fold into this message, or `None` if it folds into another.
    pub fn copies(&mut self, message: Address) -> Result<Option<u32>> {
        if !self.enabled {
            return Ok(Some(0));
        }
        let hash = self.view.part(message).segment.text_hashes.get_val(message.doc);
        let family = match self.families.entry(hash) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(gather(self.view, message, hash)?),
        };
        Ok((family.representative == message).then_some(family.others))
    }
}

fn gather(view: &View, member: Address, hash: u64) -> Result<Family> {
    // The oldest wins, so a copy that arrives between two pages does not move the hit.
    let precedence = |address: Address| {
        let part = view.part(address);
        let position = part.position(address.doc);
        let traits = part.segment.table.traits[address.doc as usize];
        (traits.remoteness(), position.time(), position, address)
    };
    let term = Term::from_field_u64(FIELDS.text_hash, hash);
    let mut best = precedence(member);
    let mut others = 0;
    for (number, part) in view.numbered_parts() {
        for doc in docs(part.segment.postings(&term)?) {
            let address = Address { part: number, doc };
            if address != member && part.admit(doc).is_some() {
                others += 1;
                best = best.min(precedence(address));
            }
        }
    }
    let (.., representative) = best;
    Ok(Family { representative, others })
}
