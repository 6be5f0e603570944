//! The Tantivy schema. A block is indexed as one document for each message, and one for itself.

use std::sync::LazyLock;

use rookery_protocol::Kind;
use rookery_transcript::block::Entry;
use tantivy::IndexSettings;
use tantivy::schema::{
    BytesOptions, FAST, Field, IndexRecordOption, NumericOptions, Schema, TextFieldIndexing,
    TextOptions,
};
use tantivy::store::Compressor;
use xxhash_rust::xxh3::xxh3_64;

/// Raise it when the schema, the terms of a text or the block format changes: indexes then rebuild.
pub const VERSION: u32 = 3;

pub static FIELDS: LazyLock<Fields> = LazyLock::new(Fields::new);

pub struct Fields {
    pub schema: Schema,

    // On every document.
    /// Ties a block to its messages. Unlike a key, it is not reused when a block is added again.
    pub serial: Field,
    pub flags: Field,

    // On messages, and zero on blocks, since a column without gaps reads faster.
    pub number: Field,
    pub time: Field,
    pub text_hash: Field,

    // On messages.
    pub words: Field,
    pub tool: Field,

    // On blocks, whose stored bytes are the encoded block itself.
    pub session: Field,
    pub key: Field,
    pub trigrams: Field,
}

impl Fields {
    fn new() -> Self {
        let words = TextFieldIndexing::default()
            .set_index_option(IndexRecordOption::WithFreqsAndPositions)
            .set_fieldnorms(true);
        let indexed = || NumericOptions::default().set_indexed();
        let mut schema = Schema::builder();
        Self {
            serial: schema.add_u64_field("serial", indexed().set_fast()),
            flags: schema.add_u64_field("traits", FAST),
            number: schema.add_u64_field("number", FAST),
            time: schema.add_i64_field("time", FAST),
            text_hash: schema.add_u64_field("text_hash", indexed().set_fast()),
            words: schema
                .add_text_field("words", TextOptions::default().set_indexing_options(words)),
            tool: schema.add_u64_field("tool", indexed()),
            session: schema.add_u64_field("session", FAST),
            key: schema.add_u64_field("key", FAST),
            trigrams: schema.add_bytes_field("trigrams", BytesOptions::default().set_indexed()),
            schema: schema.build(),
        }
    }
}

pub fn settings() -> IndexSettings {
    IndexSettings {
        // Blocks arrive compressed, and are read one at a time.
        docstore_compression: Compressor::None,
        docstore_compress_dedicated_thread: false,
        docstore_blocksize: 2048,
        ..IndexSettings::default()
    }
}

pub fn tool_hash(name: &str) -> u64 {
    xxh3_64(name.to_lowercase().as_bytes())
}

/// A message's kind and flags in one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageFlags(pub u8);

impl MessageFlags {
    /// Marks a block's own document.
    pub const BLOCK: Self = Self(0x7F);

    pub fn of(entry: &Entry) -> Self {
        let kind = if entry.echo { Kind::Injected } else { entry.kind };
        let is_failure = entry.outcome.failed && entry.kind == Kind::ToolResult;
        let duplicate_rank = u8::from(entry.superseded) | u8::from(entry.copied) << 1;
        Self(kind as u8 | duplicate_rank << 4 | u8::from(is_failure) << 6)
    }

    /// Whether it is the output of a call that failed.
    pub fn is_failure(self) -> bool {
        self.0 & 1 << 6 != 0
    }

    /// The kind's index in [`Kind::ALL`].
    #[inline(always)]
    pub fn kind(self) -> usize {
        usize::from(self.0 & 0xF)
    }

    /// Which of several identical messages to show: an original ranks first, then a superseded one,
    /// then a copy.
    pub fn duplicate_rank(self) -> u8 {
        self.0 >> 4 & 0b11
    }
}

pub const KINDS: usize = Kind::ALL.len();
const _: () = assert!(KINDS < 0xF, "a kind must fit in four bits of `Traits`");
