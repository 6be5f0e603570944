//! Reads blocks for one query, and holds the latest ones so that the query can borrow from them.

use std::collections::HashMap;
use std::sync::Arc;

use rookery_transcript::block::{Block, Entry};

use crate::SessionKey;
use crate::error::{IndexError, Result};
use crate::scoped::{DocAddress, ScopedIndex};
use crate::storage::segment::Serial;

const MAX_HELD_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct BlockReader {
    blocks: HashMap<Serial, Arc<Block>>,
    bytes: usize,
}

pub struct Message<'a> {
    pub session: SessionKey,
    pub entry: &'a Entry,
    pub text: &'a str,
}

impl BlockReader {
    /// The block that a document belongs to.
    pub fn block(&mut self, index: &ScopedIndex, address: DocAddress) -> Result<&Block> {
        let segment = index.segment_of(address).segment;
        let row = segment.row_of(address.doc);
        if !self.blocks.contains_key(&row.name.serial) {
            if self.bytes > MAX_HELD_BYTES {
                *self = Self::default();
            }
            let block = segment.cached_block(row)?;
            self.bytes += block.text().len();
            self.blocks.insert(row.name.serial, block);
        }
        Ok(&self.blocks[&row.name.serial])
    }

    pub fn message(&mut self, index: &ScopedIndex, address: DocAddress) -> Result<Message<'_>> {
        let row = index.segment_of(address).segment.row_of(address.doc);
        let ordinal = (address.doc - row.messages.start) as usize;
        let message = self.block(index, address)?.messages().nth(ordinal);
        let (entry, text) =
            message.ok_or_else(|| IndexError::damaged("a block lacks a message"))?;
        Ok(Message { session: row.name.session, entry, text })
    }
}
