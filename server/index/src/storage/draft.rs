//! The segment that is being written.

use rookery_transcript::block::{Block, Entry};
use tantivy::index::SegmentMeta;
use tantivy::indexer::{AddOperation, SegmentWriter};
use tantivy::{IndexWriter, TantivyDocument};
use xxhash_rust::xxh3::xxh3_64;

use super::layout::{FIELDS, Traits, tool_hash};
use super::segment::BlockName;
use crate::error::{IndexError, Result};

/// Sizes the first term table, which grows as needed. A small one keeps a small commit cheap.
const INITIAL_BYTES: usize = 1 << 20;
/// Room for the documents beside their text.
const FIELD_BYTES: usize = 128;

pub struct Draft {
    segment: tantivy::Segment,
    documents: SegmentWriter,
    /// Blocks' own documents go last. Consecutive ids make trigram postings far smaller, and the
    /// processor's cache holds either words or trigrams, not both.
    blocks: Vec<(BlockName, Vec<u8>)>,
    /// What those blocks take now, and what their trigrams will.
    deferred_bytes: usize,
}

impl Draft {
    pub fn new(writer: &IndexWriter) -> Result<Self> {
        let segment = writer.new_segment();
        let documents = SegmentWriter::for_segment(INITIAL_BYTES, segment.clone())?;
        Ok(Self { segment, documents, blocks: Vec::new(), deferred_bytes: 0 })
    }

    pub fn bytes(&self) -> usize {
        self.documents.mem_usage() + self.deferred_bytes
    }

    pub fn add(&mut self, name: BlockName, block: &Block, encoded: Vec<u8>) -> Result<()> {
        for (entry, text) in block.messages() {
            let document = message_document(name, entry, text);
            self.documents.add_document(AddOperation { opstamp: 0, document })?;
        }
        self.deferred_bytes += encoded.capacity() + encoded.len();
        self.blocks.push((name, encoded));
        Ok(())
    }

    pub fn finish(mut self) -> Result<SegmentMeta> {
        for (name, encoded) in self.blocks {
            let document = block_document(name, &encoded)?;
            self.documents.add_document(AddOperation { opstamp: 0, document })?;
        }
        let count = self.documents.max_doc();
        self.documents.finalize()?;
        Ok(self.segment.index().new_segment_meta(self.segment.id(), count))
    }
}

fn message_document(name: BlockName, entry: &Entry, text: &str) -> TantivyDocument {
    let fields = &*FIELDS;
    let mut document = TantivyDocument::with_capacity(text.len() + FIELD_BYTES);
    document.add_u64(fields.serial, name.serial.0);
    document.add_u64(fields.traits, Traits::of(entry).0.into());
    document.add_u64(fields.number, entry.number.into());
    document.add_i64(fields.time, entry.time);
    document.add_u64(fields.text_hash, xxh3_64(text.as_bytes()));
    document.add_text(fields.words, text);
    if let Some(tool) = &entry.tool {
        document.add_u64(fields.tool, tool_hash(tool));
    }
    document
}

fn block_document(name: BlockName, encoded: &[u8]) -> Result<TantivyDocument> {
    let fields = &*FIELDS;
    let block = Block::decode(encoded).map_err(IndexError::BadBlock)?;
    let mut document =
        TantivyDocument::with_capacity(block.text().len() + encoded.len() + FIELD_BYTES);
    document.add_u64(fields.serial, name.serial.0);
    document.add_u64(fields.traits, Traits::BLOCK.0.into());
    document.add_u64(fields.number, 0);
    document.add_i64(fields.time, 0);
    document.add_u64(fields.text_hash, 0);
    document.add_u64(fields.session, name.session.0);
    document.add_u64(fields.key, name.key.0);
    document.add_text(fields.trigrams, block.text());
    document.add_bytes(fields.encoded, encoded);
    Ok(document)
}
