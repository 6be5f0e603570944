//! Finds the messages in scope that hold a term or a phrase.

use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, Term};

use super::clauses::Phrase;
use crate::error::Result;
use crate::storage::layout::FIELDS;
use crate::storage::segment::{docs, intersect};
use crate::view::{Part, Reach, Slot, Stretch, View};

/// Calls `visit` with each message in ascending order, its session, and how often it holds `terms`.
pub fn each(part: &Part, terms: &[String], mut visit: impl FnMut(DocId, Slot, u32)) -> Result<()> {
    let [term] = terms else {
        for doc in docs(part.segment.sequence(terms)?) {
            part.admit(doc).into_iter().for_each(|slot| visit(doc, slot, 1));
        }
        return Ok(());
    };
    let words = part.segment.reader.inverted_index(FIELDS.words)?;
    let term = Term::from_field_text(FIELDS.words, term);
    let Some(mut run) = words.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
        return Ok(());
    };
    let mut ahead = part.stretches().iter();
    let mut stretch = Stretch { reach: Reach::Nothing, end: 0 };
    while !run.docs().is_empty() {
        for (&doc, &count) in run.docs().iter().zip(run.freqs()) {
            while doc >= stretch.end {
                let Some(&next) = ahead.next() else { return Ok(()) };
                stretch = next;
            }
            if let Some(slot) = part.admit_within(stretch.reach, doc) {
                visit(doc, slot, count);
            }
        }
        run.advance();
    }
    Ok(())
}

/// Room enough for a single term's messages.
pub fn at_most(part: &Part, terms: &[String]) -> Result<usize> {
    let [term] = terms else { return Ok(0) };
    let words = part.segment.reader.inverted_index(FIELDS.words)?;
    Ok(words.doc_freq(&Term::from_field_text(FIELDS.words, term))? as usize)
}

/// The messages in scope that hold every phrase, in ascending order; `None` without phrases.
pub fn holding_all(part: &Part, phrases: &[Phrase]) -> Result<Option<Vec<DocId>>> {
    let Some((first, rest)) = phrases.split_first() else { return Ok(None) };
    let mut holding = Vec::new();
    each(part, &first.terms, |doc, _, _| holding.push(doc))?;
    for phrase in rest {
        if !holding.is_empty() {
            holding = intersect(&holding, part.segment.sequence(&phrase.terms)?);
        }
    }
    Ok(Some(holding))
}

pub fn occurs(view: &View, phrase: &Phrase) -> Result<bool> {
    for part in &view.parts {
        if docs(part.segment.sequence(&phrase.terms)?).any(|doc| part.admit(doc).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}
