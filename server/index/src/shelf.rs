//! The blocks that one query has read lately, held so that it can borrow from them.

use std::collections::HashMap;
use std::sync::Arc;

use rookery_transcript::block::{Block, Entry};

use crate::SessionKey;
use crate::error::{IndexError, Result};
use crate::storage::segment::Serial;
use crate::view::{Address, View};

const MAX_SHELVED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Shelf {
    blocks: HashMap<Serial, Arc<Block>>,
    bytes: usize,
}

pub struct Message<'a> {
    pub session: SessionKey,
    pub entry: &'a Entry,
    pub text: &'a str,
}

impl Shelf {
    /// The block that a document belongs to.
    pub fn block(&mut self, view: &View, address: Address) -> Result<&Block> {
        let segment = view.part(address).segment;
        let row = segment.row_of(address.doc);
        if !self.blocks.contains_key(&row.name.serial) {
            if self.bytes > MAX_SHELVED_BYTES {
                *self = Self::default();
            }
            let block = segment.recent_block(row)?;
            self.bytes += block.text().len();
            self.blocks.insert(row.name.serial, block);
        }
        Ok(&self.blocks[&row.name.serial])
    }

    pub fn message(&mut self, view: &View, address: Address) -> Result<Message<'_>> {
        let row = view.part(address).segment.row_of(address.doc);
        let place = (address.doc - row.messages.start) as usize;
        let message = self.block(view, address)?.messages().nth(place);
        let (entry, text) =
            message.ok_or_else(|| IndexError::damaged("a block lacks a message"))?;
        Ok(Message { session: row.name.session, entry, text })
    }
}
