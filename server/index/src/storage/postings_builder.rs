//! Builds one field's postings with a counting sort.
//!
//! Tantivy's own indexer extends a list for every token, at several cache misses each. This one
//! appends a number to a log, and sorts the log once.

use std::io;

use tantivy::DocId;
use tantivy::postings::InvertedIndexSerializer;
use tantivy::schema::Field;

use super::schema::FIELDS;
use super::term_interner::{Form, TermInterner};

/// Marks a token that moves the position on. So does the start of a document.
const STEP: u32 = 1 << 31;
/// Stands in the log where a document starts.
const DOCUMENT: Form = !STEP;

#[derive(Default)]
pub struct PostingsBuilder {
    interner: TermInterner,
    log: Vec<u32>,
}

impl PostingsBuilder {
    /// Documents are numbered from 0, so every one must be started, even without tokens.
    pub fn start_document(&mut self) {
        self.log.push(DOCUMENT | STEP);
    }

    /// Adds a token. See [`TermInterner::form`] for `key` and `spell`.
    #[inline]
    pub fn push(&mut self, key: u64, step: bool, spell: impl FnOnce(&mut Vec<u8>)) {
        let form = self.interner.form(key, spell);
        self.log.push(if step { form | STEP } else { form });
    }

    pub fn push_number(&mut self, number: u64) {
        self.push(number, false, |term| term.extend(number.to_be_bytes()));
    }

    /// Its peak memory use, which comes while it sorts.
    pub fn bytes(&self) -> usize {
        self.interner.bytes() + 2 * size_of_val(&self.log[..])
    }

    pub fn write(self, field: Field, files: &mut InvertedIndexSerializer) -> io::Result<()> {
        let terms = self.interner.into_terms();
        let forms = terms.sorted_forms();
        let same_term = || forms.chunk_by(|&a, &b| terms.of(a) == terms.of(b));
        let mut ranks = vec![0; forms.len()];
        for (rank, forms) in (0..).zip(same_term()) {
            forms.iter().for_each(|&form| ranks[form as usize] = rank);
        }
        let SortedTokens { positions, ends, documents } = sort(self.log, ranks);

        let record = FIELDS.schema.get_field_entry(field).field_type().get_index_record_option();
        let with_positions = record.is_some_and(|record| record.has_positions());
        // Without lengths Tantivy stores no score bounds, which only its own scorer would read.
        let mut out = files.new_field(field, positions.len() as u64, None)?;
        let mut start = 0;
        let mut deltas = Vec::new();
        for (forms, &end) in same_term().zip(&ends) {
            out.new_term(terms.of(forms[0]), 0, with_positions)?;
            let mut rest = &positions[start..end as usize];
            while let Some(&first) = rest.first() {
                let (doc, mut previous, next_document) = documents.containing(first);
                deltas.clear();
                for &position in rest.iter().take_while(|&&position| position < next_document) {
                    deltas.push(position - std::mem::replace(&mut previous, position));
                }
                out.write_doc(doc, deltas.len() as u32, &deltas);
                rest = &rest[deltas.len()..];
            }
            out.close_term()?;
            start = end as usize;
        }
        out.close()
    }
}

struct SortedTokens {
    /// Every token's position, counted through all documents. Sorted by term, then by position.
    positions: Vec<u32>,
    /// For each term, where its positions end.
    ends: Vec<u32>,
    documents: DocumentFinder,
}

/// `ranks` gives each form's term, as its index among the sorted terms.
fn sort(mut log: Vec<u32>, ranks: Vec<u32>) -> SortedTokens {
    let mut cursors = vec![0_u32; ranks.len()];
    for token in &mut log {
        if let Some(&rank) = ranks.get((*token & !STEP) as usize) {
            cursors[rank as usize] += 1;
            *token = *token & STEP | rank;
        }
    }
    drop(ranks);
    let mut total = 0;
    for cursor in &mut cursors {
        total += std::mem::replace(cursor, total);
    }
    let mut positions = vec![0; total as usize];
    let mut starts = Vec::new();
    let mut position = 0;
    for token in log {
        position += u32::from(token & STEP != 0);
        match cursors.get_mut((token & !STEP) as usize) {
            Some(cursor) => {
                positions[*cursor as usize] = position;
                *cursor += 1;
            }
            None => starts.push(position),
        }
    }
    SortedTokens { positions, ends: cursors, documents: DocumentFinder::new(starts, position) }
}

/// Finds the document that a position lies in.
struct DocumentFinder {
    /// Each document's first position, and then one beyond all.
    starts: Vec<u32>,
    /// For each window of `1 << shift` positions, the document where it begins.
    first_docs: Vec<DocId>,
    shift: u32,
}

impl DocumentFinder {
    fn new(mut starts: Vec<u32>, last_position: u32) -> Self {
        let shift = (last_position as usize / starts.len().max(1) / 4).max(1).ilog2();
        starts.push(u32::MAX);
        let document_at = |window: u32| {
            starts.partition_point(|&start| start <= window << shift).saturating_sub(1) as DocId
        };
        let first_docs = (0..=last_position >> shift).map(document_at).collect();
        Self { starts, first_docs, shift }
    }

    /// The document, its start, and the next one's start.
    #[inline]
    fn containing(&self, position: u32) -> (DocId, u32, u32) {
        let mut doc = self.first_docs[(position >> self.shift) as usize] as usize;
        while self.starts[doc + 1] <= position {
            doc += 1;
        }
        (doc as DocId, self.starts[doc], self.starts[doc + 1])
    }
}
