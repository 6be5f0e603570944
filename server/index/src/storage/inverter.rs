//! Builds one field's postings with a counting sort.
//!
//! Tantivy's own indexer extends a list for every token, at several cache misses each. This one
//! appends a number to a log, and sorts the log once.

use std::io;

use tantivy::DocId;
use tantivy::postings::InvertedIndexSerializer;
use tantivy::schema::Field;

use super::layout::FIELDS;
use super::vocabulary::{Form, Vocabulary};

/// Marks a token that moves the position on. So does the start of a document.
const STEP: u32 = 1 << 31;
/// Stands in the log where a document starts.
const DOCUMENT: Form = !STEP;

#[derive(Default)]
pub struct Inverter {
    vocabulary: Vocabulary,
    log: Vec<u32>,
}

impl Inverter {
    /// Documents are numbered from 0, so every one must be started, even without tokens.
    pub fn start_document(&mut self) {
        self.log.push(DOCUMENT | STEP);
    }

    /// Adds a token. See [`Vocabulary::form`] for `key` and `spell`.
    #[inline]
    pub fn push(&mut self, key: u64, step: bool, spell: impl FnOnce(&mut Vec<u8>)) {
        let form = self.vocabulary.form(key, spell);
        self.log.push(if step { form | STEP } else { form });
    }

    pub fn push_number(&mut self, number: u64) {
        self.push(number, false, |term| term.extend(number.to_be_bytes()));
    }

    /// The most that it will take, which is while it sorts.
    pub fn bytes(&self) -> usize {
        self.vocabulary.bytes() + 2 * size_of_val(&self.log[..])
    }

    pub fn write(self, field: Field, files: &mut InvertedIndexSerializer) -> io::Result<()> {
        let terms = self.vocabulary.into_terms();
        let forms = terms.sorted_forms();
        let synonyms = || forms.chunk_by(|&a, &b| terms.of(a) == terms.of(b));
        let mut ranks = vec![0; forms.len()];
        for (rank, forms) in (0..).zip(synonyms()) {
            forms.iter().for_each(|&form| ranks[form as usize] = rank);
        }
        let Sorted { positions, ends, documents } = sort(self.log, ranks);

        let record = FIELDS.schema.get_field_entry(field).field_type().get_index_record_option();
        let with_positions = record.is_some_and(|record| record.has_positions());
        // Without lengths Tantivy stores no score bounds, which only its own scorer would read.
        let mut out = files.new_field(field, positions.len() as u64, None)?;
        let mut start = 0;
        let mut deltas = Vec::new();
        for (forms, &end) in synonyms().zip(&ends) {
            out.new_term(terms.of(forms[0]), 0, with_positions)?;
            let mut rest = &positions[start..end as usize];
            while let Some(&first) = rest.first() {
                let (doc, mut previous, next_document) = documents.holding(first);
                deltas.clear();
                for &position in rest.iter().take_while(|&&it| it < next_document) {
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

struct Sorted {
    /// Of every token, counted through all documents; by term, then ascending.
    positions: Vec<u32>,
    /// For each term, where its positions end.
    ends: Vec<u32>,
    documents: Documents,
}

/// `ranks` gives each form's term, as its place in the order of terms.
fn sort(mut log: Vec<u32>, ranks: Vec<u32>) -> Sorted {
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
    Sorted { positions, ends: cursors, documents: Documents::new(starts, position) }
}

/// Finds the document that a position lies in.
struct Documents {
    /// Each document's first position, and then one beyond all.
    starts: Vec<u32>,
    /// For each stretch of `1 << shift` positions, the document where it begins.
    stretches: Vec<DocId>,
    shift: u32,
}

impl Documents {
    fn new(mut starts: Vec<u32>, last_position: u32) -> Self {
        let shift = (last_position as usize / starts.len().max(1) / 4).max(1).ilog2();
        starts.push(u32::MAX);
        let document_at = |stretch: u32| {
            starts.partition_point(|&start| start <= stretch << shift).saturating_sub(1) as DocId
        };
        let stretches = (0..=last_position >> shift).map(document_at).collect();
        Self { starts, stretches, shift }
    }

    /// The document, its start, and the next one's start.
    #[inline]
    fn holding(&self, position: u32) -> (DocId, u32, u32) {
        let mut doc = self.stretches[(position >> self.shift) as usize] as usize;
        while self.starts[doc + 1] <= position {
            doc += 1;
        }
        (doc as DocId, self.starts[doc], self.starts[doc + 1])
    }
}
