//! The stored form of messages: a compressed run of one session's consecutive messages.
//!
//! PostgreSQL and the index hold the same bytes, so text is compressed once.

use std::cell::RefCell;
use std::ops::Range;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::{Effect, Outcome, Span};

/// A block is closed once it holds this much text.
pub const TARGET_TEXT_BYTES: usize = 48 * 1024;
/// ... or this many messages.
pub const MAX_MESSAGES: usize = 256;

const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 1 + 4 + 4;
const COMPRESSION_LEVEL: i32 = 3;
/// Far above any block that is written; stops a damaged header from taking all memory.
const MAX_PLAIN_BYTES: usize = 256 * 1024 * 1024;

thread_local! {
    static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// Everything about a stored message but its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The `N` of the address `SESSION/N`, from 1.
    pub number: u32,
    pub kind: Kind,
    /// Unix milliseconds: the record's own time, else that of the record before it.
    pub time: i64,
    pub tool: Option<String>,
    /// On a result, the number of the call that it answers.
    pub call: Option<u32>,
    pub outcome: Outcome,
    pub effects: Vec<Effect>,
    /// Copied from another session by a fork or a resume.
    pub copied: bool,
    /// The file was rewritten without this message.
    pub superseded: bool,
    /// A query to Rookery or its answer. It is searched as if it were injected.
    pub echo: bool,
    /// The [`checksum`] of its text before any revision.
    pub original_checksum: u32,
    pub origin: Origin,
}

pub fn checksum(text: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32
}

/// The archived record that a message came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub source: i64,
    pub generation: u32,
    pub record: Span,
}

#[derive(Debug, thiserror::Error)]
pub enum BlockError {
    #[error("the block has format {0}, which this version cannot read")]
    Format(u8),
    #[error("the block is damaged")]
    Damaged,
    #[error("the block's compression failed: {0}")]
    Compression(#[from] std::io::Error),
}

/// Messages in ascending order of number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// Each entry, with where its text ends in `text`.
    entries: Vec<(Entry, u32)>,
    /// Every text, each followed by a line break, so that one scan covers the block.
    text: String,
}

impl Block {
    pub fn push(&mut self, entry: Entry, text: &str) {
        self.text.push_str(text);
        self.entries.push((entry, self.text.len() as u32));
        self.text.push('\n');
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= TARGET_TEXT_BYTES || self.entries.len() >= MAX_MESSAGES
    }

    /// All texts, each followed by a line break.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each entry with the range of its text in [`Self::text`].
    pub fn ranges(&self) -> impl Iterator<Item = (&Entry, Range<usize>)> {
        self.entries.iter().scan(0, |start, (entry, end)| {
            let range = *start..*end as usize;
            *start = range.end + 1;
            Some((entry, range))
        })
    }

    pub fn messages(&self) -> impl Iterator<Item = (&Entry, &str)> {
        self.ranges().map(|(entry, range)| (entry, self.text.get(range).unwrap_or_default()))
    }

    pub fn get(&self, number: u32) -> Option<(&Entry, &str)> {
        self.messages().find(|(entry, _)| entry.number == number)
    }

    pub fn encode(&self) -> Result<Vec<u8>, BlockError> {
        let mut plain = Vec::with_capacity(self.text.len() + self.entries.len() * 48);
        plain.extend_from_slice(self.text.as_bytes());
        let plain = postcard::to_extend(&self.entries, plain).map_err(|_| BlockError::Damaged)?;
        let frame = COMPRESSOR.with_borrow_mut(|slot| match slot {
            Some(compressor) => compressor.compress(&plain),
            None => slot.insert(zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?).compress(&plain),
        })?;
        let lengths = [self.text.len(), plain.len()].map(|length| (length as u32).to_le_bytes());
        Ok([&[FORMAT], lengths.as_flattened(), &frame].concat())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, BlockError> {
        let (&[format, a, b, c, d, e, f, g, h], frame) =
            bytes.split_first_chunk::<HEADER_BYTES>().ok_or(BlockError::Damaged)?;
        if format != FORMAT {
            return Err(BlockError::Format(format));
        }
        let text_length = u32::from_le_bytes([a, b, c, d]) as usize;
        let plain_length = (u32::from_le_bytes([e, f, g, h]) as usize).min(MAX_PLAIN_BYTES);
        let mut plain = DECOMPRESSOR
            .with_borrow_mut(|decompressor| decompressor.decompress(frame, plain_length))?;
        let entries = plain.get(text_length..).ok_or(BlockError::Damaged)?;
        let entries = postcard::from_bytes(entries).map_err(|_| BlockError::Damaged)?;
        plain.truncate(text_length);
        let text = String::from_utf8(plain).map_err(|_| BlockError::Damaged)?;
        Ok(Self { entries, text })
    }
}
