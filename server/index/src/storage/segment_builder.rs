//! Builds a new segment in memory, and writes it through Tantivy's serializers.
//!
//! This replaces only Tantivy's `SegmentWriter`, which is much slower (see `postings_builder`).
//! Commits, deletes and merges are Tantivy's own.

use rookery_transcript::block::{Block, Entry};
use tantivy::columnar::{ColumnType, ColumnarWriter, NumericalValue};
use tantivy::directory::TerminatingWrite;
use tantivy::fieldnorm::{FieldNormReader, FieldNormsSerializer};
use tantivy::index::{SegmentComponent, SegmentMeta};
use tantivy::postings::InvertedIndexSerializer;
use tantivy::schema::Field;
use tantivy::store::StoreWriter;
use tantivy::{DocId, Segment};
use xxhash_rust::xxh3::xxh3_64;

use super::postings_builder::PostingsBuilder;
use super::schema::{self, FIELDS, MessageFlags, tool_hash};
use super::segment::BlockIdentity;
use crate::error::{IndexError, Result};
use crate::text::tokenizer::Tokenizer;
use crate::text::trigrams::Trigrams;
use crate::text::words;

/// Stored for each message, because Tantivy's store loses track of documents with no bytes.
const NOTHING_STORED: &[u8] = &[0];

#[derive(Default)]
pub struct SegmentBuilder {
    columns: Columns,
    words: PostingsBuilder,
    text_hashes: PostingsBuilder,
    tools: PostingsBuilder,
    serials: PostingsBuilder,
    /// Each document's length in words, in Tantivy's one-byte code.
    lengths: Vec<u8>,
    /// Blocks' own documents go last. Consecutive ids make trigram postings far smaller, and
    /// memory holds either words or trigrams, not both.
    blocks: Vec<(BlockIdentity, Vec<u8>)>,
    encoded_bytes: usize,
    text_bytes: usize,
}

impl SegmentBuilder {
    /// An estimate of its peak memory use, which comes while it is written.
    pub fn bytes(&self) -> usize {
        let small = self.text_hashes.bytes() + self.tools.bytes() + self.serials.bytes();
        // Trigrams come once the words are written, and take a little more than their text.
        let postings = self.words.bytes().max(self.text_bytes + self.encoded_bytes);
        postings + small + self.columns.0.mem_usage() + self.encoded_bytes
    }

    pub fn add(&mut self, name: BlockIdentity, block: &Block, encoded: Vec<u8>) {
        for (entry, text) in block.messages() {
            self.add_message(name, entry, text);
        }
        self.text_bytes += block.text().len();
        self.encoded_bytes += encoded.capacity();
        self.blocks.push((name, encoded));
    }

    fn add_message(&mut self, name: BlockIdentity, entry: &Entry, text: &str) {
        self.words.start_document();
        let mut length = 0;
        for token in Tokenizer::new(text) {
            let key = words::form_key(text, token.range.clone());
            let spell = |term: &mut Vec<u8>| term.extend(words::term(&text[token.range]).bytes());
            self.words.push(key, token.kind.has_own_position(), spell);
            length += 1;
        }
        let text_hash = xxh3_64(text.as_bytes());
        self.text_hashes.start_document();
        self.text_hashes.push_number(text_hash);
        self.tools.start_document();
        if let Some(tool) = &entry.tool {
            self.tools.push_number(tool_hash(tool));
        }
        let doc = self.next_document(name, MessageFlags::of(entry), length);
        self.columns.record_message(doc, entry.number, entry.time, text_hash);
    }

    fn next_document(&mut self, name: BlockIdentity, flags: MessageFlags, length: u32) -> DocId {
        let doc = self.lengths.len() as DocId;
        self.lengths.push(FieldNormReader::fieldnorm_to_id(length));
        self.serials.start_document();
        self.serials.push_number(name.serial.0);
        self.columns.record(doc, FIELDS.serial, name.serial.0);
        self.columns.record(doc, FIELDS.flags, u64::from(flags.0));
        doc
    }

    pub fn write(mut self, segment: &Segment) -> Result<SegmentMeta> {
        let messages = self.lengths.len();
        let blocks = std::mem::take(&mut self.blocks);
        for &(name, _) in &blocks {
            let doc = self.next_document(name, MessageFlags::BLOCK, 0);
            self.columns.record_message(doc, 0, 0, 0);
            self.columns.record(doc, FIELDS.session, name.session.0);
            self.columns.record(doc, FIELDS.key, name.key.0);
        }
        let documents = self.lengths.len() as DocId;
        self.columns.write(documents, segment)?;

        let file = segment.open_write(SegmentComponent::FieldNorms);
        let mut lengths = FieldNormsSerializer::from_write(file?)?;
        lengths.serialize_field(FIELDS.words, &self.lengths)?;
        lengths.close()?;

        let mut postings = InvertedIndexSerializer::open(segment)?;
        self.serials.write(FIELDS.serial, &mut postings)?;
        self.text_hashes.write(FIELDS.text_hash, &mut postings)?;
        self.tools.write(FIELDS.tool, &mut postings)?;
        self.words.write(FIELDS.words, &mut postings)?;
        store_blocks(messages, blocks, segment)?.write(FIELDS.trigrams, &mut postings)?;
        postings.close()?;
        Ok(segment.index().new_segment_meta(segment.id(), documents))
    }
}

/// Stores the blocks as they came, and returns their trigrams.
fn store_blocks(
    messages: usize,
    blocks: Vec<(BlockIdentity, Vec<u8>)>,
    segment: &Segment,
) -> Result<PostingsBuilder> {
    let file = segment.open_write(SegmentComponent::Store)?;
    let settings = schema::settings();
    let mut store =
        StoreWriter::new(file, settings.docstore_compression, settings.docstore_blocksize, false)?;
    let mut postings = PostingsBuilder::default();
    let mut trigrams = Trigrams::default();
    for _ in 0..messages {
        store.store_bytes(NOTHING_STORED)?;
        postings.start_document();
    }
    for (_, encoded) in blocks {
        store.store_bytes(&encoded)?;
        postings.start_document();
        for &trigram in trigrams.of(Block::decode(&encoded).map_err(IndexError::BadBlock)?.text()) {
            postings.push(trigram.into(), false, |term| term.extend(&trigram.to_be_bytes()[1..]));
        }
    }
    store.close()?;
    Ok(postings)
}

struct Columns(ColumnarWriter);

impl Default for Columns {
    fn default() -> Self {
        let mut writer = ColumnarWriter::default();
        for (field, entry) in FIELDS.schema.fields().filter(|(_, entry)| entry.is_fast()) {
            let column_type = if field == FIELDS.time { ColumnType::I64 } else { ColumnType::U64 };
            writer.record_column_type(entry.name(), column_type, false);
        }
        Self(writer)
    }
}

impl Columns {
    fn record(&mut self, doc: DocId, field: Field, value: impl Into<NumericalValue> + Copy) {
        self.0.record_numerical(doc, FIELDS.schema.get_field_name(field), value);
    }

    fn record_message(&mut self, doc: DocId, number: u32, time: i64, text_hash: u64) {
        self.record(doc, FIELDS.number, u64::from(number));
        self.record(doc, FIELDS.time, time);
        self.record(doc, FIELDS.text_hash, text_hash);
    }

    fn write(mut self, documents: DocId, segment: &Segment) -> tantivy::Result<()> {
        let mut file = segment.open_write(SegmentComponent::FastFields)?;
        self.0.serialize(documents, None, &mut file)?;
        Ok(file.terminate()?)
    }
}
