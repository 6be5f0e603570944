//! One open segment, with a small table in memory of what every query needs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rookery_transcript::block::Block;
use tantivy::columnar::ColumnValues;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::SegmentPostings;
use tantivy::query::{EnableScoring, PhraseQuery, Query, Scorer, TermQuery};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::store::StoreReader;
use tantivy::{DocId, DocSet, SegmentReader, TERMINATED, Term};

use super::block_cache::BlockCache;
use super::schema::{FIELDS, KINDS, MessageFlags};
use crate::error::{IndexError, Result};
use crate::{BlockKey, SessionKey, SessionSet};

/// Numbers blocks in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(pub u64);

impl Serial {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BlockIdentity {
    pub session: SessionKey,
    pub key: BlockKey,
    pub serial: Serial,
}

pub struct BlockRow {
    pub name: BlockIdentity,
    /// The block's own document.
    pub doc: DocId,
    /// Its messages' documents, in the block's order.
    pub messages: Range<DocId>,
    pub first_number: u32,
    pub oldest: i64,
    pub newest: i64,
    /// One bit for each kind that it holds.
    pub kinds: u16,
    pub has_failure: bool,
}

#[derive(Clone, Copy, Default)]
pub struct MessageCounts {
    pub messages: u32,
    pub words: u32,
}

/// Scoring reads both of these for documents that lie far apart, so they share a cache line.
#[derive(Clone, Copy)]
pub struct DocRow {
    pub flags: MessageFlags,
    /// In words, in Tantivy's one-byte code.
    pub length: u8,
}

/// Takes six bytes a message. Removals do not change it.
#[derive(Default)]
pub struct SegmentTable {
    /// In the order of their documents.
    pub blocks: Vec<BlockRow>,
    /// Each block's own document.
    pub block_docs: Vec<DocId>,
    /// The sessions that have a block here, removed ones included.
    pub sessions: SessionSet,
    /// Each block's session and index, sorted.
    by_session: Vec<(SessionKey, u32)>,
    /// The times of its oldest and its newest message.
    pub oldest: i64,
    pub newest: i64,
    pub last_serial: Option<Serial>,
    /// For each block, by kind.
    pub kind_counts: Vec<[MessageCounts; KINDS]>,
    /// For each document, the index of its block in `blocks`.
    pub block_of: Vec<u32>,
    pub docs: Vec<DocRow>,
    cache: BlockCache,
}

impl SegmentTable {
    /// The indexes of a session's blocks, removed ones included.
    pub fn blocks_of(&self, session: SessionKey) -> impl Iterator<Item = u32> {
        let start = self.by_session.partition_point(|(other, _)| *other < session);
        let own = self.by_session[start..].iter().take_while(move |(other, _)| *other == session);
        own.map(|(_, block)| *block)
    }

    /// The same for some of this segment's sessions, in one pass.
    pub fn blocks_of_all(&self, sessions: &SessionSet) -> Vec<u32> {
        let mut blocks = Vec::new();
        let mut rest = &self.by_session[..];
        for session in sessions.iter::<SessionKey>() {
            let is_earlier = |(other, _): &(SessionKey, u32)| *other < session;
            if rest.first().is_some_and(is_earlier) {
                let reach = std::iter::successors(Some(2), |reach| Some(reach * 4));
                let reach = reach
                    .take_while(|reach| *reach < rest.len())
                    .find(|reach| !is_earlier(&rest[*reach]));
                rest = &rest[rest[..reach.unwrap_or(rest.len())].partition_point(is_earlier)..];
            }
            while let [(other, block), later @ ..] = rest
                && *other == session
            {
                blocks.push(*block);
                rest = later;
            }
        }
        blocks
    }
}

pub struct Segment {
    pub reader: SegmentReader,
    pub table: Arc<SegmentTable>,
    pub times: Arc<dyn ColumnValues<i64>>,
    pub text_hashes: Arc<dyn ColumnValues<u64>>,
    /// Each message's length in words.
    pub lengths: FieldNormReader,
    numbers: Arc<dyn ColumnValues<u64>>,
    stored: StoreReader,
}

impl Segment {
    pub fn open(files: &tantivy::Segment, table: Option<Arc<SegmentTable>>) -> Result<Self> {
        let reader = SegmentReader::open(files)?;
        let times = reader.fast_fields().i64(FIELDS.schema.get_field_name(FIELDS.time))?;
        let mut segment = Self {
            table: Arc::default(),
            times: times.first_or_default_col(0),
            text_hashes: column(&reader, FIELDS.text_hash)?,
            lengths: reader.get_fieldnorms_reader(FIELDS.words)?,
            numbers: column(&reader, FIELDS.number)?,
            stored: reader.get_store_reader(0)?,
            reader,
        };
        segment.table = match table {
            Some(table) => table,
            None => Arc::new(segment.build_table()?),
        };
        Ok(segment)
    }

    fn build_table(&self) -> Result<SegmentTable> {
        let docs = 0..self.reader.max_doc();
        let serials = column(&self.reader, FIELDS.serial)?;
        let sessions = column(&self.reader, FIELDS.session)?;
        let keys = column(&self.reader, FIELDS.key)?;
        let flags = column(&self.reader, FIELDS.flags)?;
        let flags: Vec<_> =
            docs.clone().map(|doc| MessageFlags(flags.get_val(doc) as u8)).collect();

        let mut blocks = Vec::new();
        let mut ordinals = HashMap::new();
        for doc in docs.clone().filter(|&doc| flags[doc as usize] == MessageFlags::BLOCK) {
            let name = BlockIdentity {
                session: SessionKey(sessions.get_val(doc)),
                key: BlockKey(keys.get_val(doc)),
                serial: Serial(serials.get_val(doc)),
            };
            ordinals.insert(name.serial, blocks.len());
            let oldest = i64::MAX;
            let newest = i64::MIN;
            let messages = 0..0;
            let first_number = u32::MAX;
            blocks.push(BlockRow {
                name,
                doc,
                messages,
                first_number,
                oldest,
                newest,
                kinds: 0,
                has_failure: false,
            });
        }

        let mut kind_counts = vec![[MessageCounts::default(); KINDS]; blocks.len()];
        let mut block_of = Vec::with_capacity(flags.len());
        let mut ordinal = 0;
        for (doc, &flags) in docs.zip(&flags) {
            let serial = Serial(serials.get_val(doc));
            if blocks.get(ordinal).is_none_or(|row| row.name.serial != serial) {
                let orphan = || IndexError::damaged("a message has no block");
                ordinal = *ordinals.get(&serial).ok_or_else(orphan)?;
            }
            block_of.push(ordinal as u32);
            // A block's own document has no kind.
            let Some(counts) = kind_counts[ordinal].get_mut(flags.kind()) else { continue };
            counts.messages += 1;
            counts.words = counts.words.saturating_add(self.lengths.fieldnorm(doc));
            let row = &mut blocks[ordinal];
            let time = self.times.get_val(doc);
            row.messages = if row.messages.is_empty() { doc } else { row.messages.start }..doc + 1;
            row.first_number = row.first_number.min(self.number(doc));
            row.oldest = row.oldest.min(time);
            row.newest = row.newest.max(time);
            row.kinds |= 1 << flags.kind();
            row.has_failure |= flags.is_failure();
        }
        let describe = |(doc, flags)| DocRow { flags, length: self.lengths.fieldnorm_id(doc) };
        let mut by_session = Vec::from_iter(blocks.iter().map(|row| row.name.session).zip(0..));
        by_session.sort_unstable();
        Ok(SegmentTable {
            block_docs: blocks.iter().map(|row| row.doc).collect(),
            sessions: by_session.iter().map(|(session, _)| *session).collect(),
            by_session,
            oldest: blocks.iter().map(|row| row.oldest).min().unwrap_or(i64::MAX),
            newest: blocks.iter().map(|row| row.newest).max().unwrap_or(i64::MIN),
            last_serial: blocks.iter().map(|row| row.name.serial).max(),
            blocks,
            kind_counts,
            block_of,
            docs: (0..).zip(flags).map(describe).collect(),
            cache: BlockCache::default(),
        })
    }

    /// A session's blocks, removed ones included.
    pub fn rows_of(&self, session: SessionKey) -> impl Iterator<Item = &BlockRow> {
        self.table.blocks_of(session).map(|block| &self.table.blocks[block as usize])
    }

    pub fn number(&self, doc: DocId) -> u32 {
        self.numbers.get_val(doc) as u32
    }

    /// The block that a document belongs to.
    pub fn row_of(&self, doc: DocId) -> &BlockRow {
        &self.table.blocks[self.table.block_of[doc as usize] as usize]
    }

    /// As [`Self::read_block`], for blocks that the next query is likely to want too.
    pub fn cached_block(&self, row: &BlockRow) -> Result<Arc<Block>> {
        self.table.cache.get_or(row.doc, || self.read_block(row))
    }

    pub fn read_block(&self, row: &BlockRow) -> Result<Block> {
        Block::decode(&self.stored.get_document_bytes(row.doc)?).map_err(IndexError::damaged)
    }

    /// The messages with these words in a row, removed ones included.
    pub fn phrase_matches(&self, terms: &[String]) -> Result<Box<dyn Scorer>> {
        let terms: Vec<_> =
            terms.iter().map(|term| Term::from_field_text(FIELDS.words, term)).collect();
        let query: Box<dyn Query> = match <[Term; 1]>::try_from(terms) {
            Ok([term]) => Box::new(TermQuery::new(term, IndexRecordOption::Basic)),
            Err(terms) => Box::new(PhraseQuery::new(terms)),
        };
        let weight = query.weight(EnableScoring::disabled_from_schema(&FIELDS.schema))?;
        Ok(weight.scorer(&self.reader, 1.0)?)
    }

    /// The documents with a term, removed ones included.
    pub fn postings(&self, term: &Term) -> Result<SegmentPostings> {
        let terms = self.reader.inverted_index(term.field())?;
        let postings = terms.read_postings(term, IndexRecordOption::Basic)?;
        Ok(postings.unwrap_or_else(SegmentPostings::empty))
    }
}

fn column(reader: &SegmentReader, field: Field) -> Result<Arc<dyn ColumnValues<u64>>> {
    Ok(reader.fast_fields().u64(FIELDS.schema.get_field_name(field))?.first_or_default_col(0))
}

pub fn docs(mut set: impl DocSet) -> impl Iterator<Item = DocId> {
    std::iter::from_fn(move || {
        let doc = Some(set.doc()).filter(|&doc| doc != TERMINATED)?;
        set.advance();
        Some(doc)
    })
}

/// Those of the ascending documents `within` that are also in `set`.
pub fn intersect(within: &[DocId], mut set: impl DocSet) -> Vec<DocId> {
    let has = |&doc: &DocId| set.doc() == doc || set.doc() < doc && set.seek(doc) == doc;
    within.iter().copied().filter(has).collect()
}
