//! Finds the messages in scope that hold a term or a phrase.

use tantivy::query::{EnableScoring, PhraseQuery, Query, Scorer, TermQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, Term};

use super::clauses::Phrase;
use crate::error::Result;
use crate::storage::layout::FIELDS;
use crate::storage::segment::{docs, intersect};
use crate::view::{Part, Slot, View};

/// Calls `visit` with each message in ascending order, its session, and how often it holds `terms`.
pub fn each(part: &Part, terms: &[String], mut visit: impl FnMut(DocId, Slot, u32)) -> Result<()> {
    let [term] = terms else {
        for doc in docs(sequence(part, terms)?) {
            part.admit(doc).into_iter().for_each(|slot| visit(doc, slot, 1));
        }
        return Ok(());
    };
    let words = part.segment.reader.inverted_index(FIELDS.words)?;
    let term = Term::from_field_text(FIELDS.words, term);
    if let Some(mut run) = words.read_block_postings(&term, IndexRecordOption::WithFreqs)? {
        while !run.docs().is_empty() {
            for (&doc, &count) in run.docs().iter().zip(run.freqs()) {
                if let Some(slot) = part.admit(doc) {
                    visit(doc, slot, count);
                }
            }
            run.advance();
        }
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
            holding = intersect(&holding, sequence(part, &phrase.terms)?);
        }
    }
    Ok(Some(holding))
}

pub fn occurs(view: &View, phrase: &Phrase) -> Result<bool> {
    for part in &view.parts {
        if docs(sequence(part, &phrase.terms)?).any(|doc| part.admit(doc).is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn sequence(part: &Part, terms: &[String]) -> Result<Box<dyn Scorer>> {
    let terms: Vec<_> =
        terms.iter().map(|term| Term::from_field_text(FIELDS.words, term)).collect();
    let query: Box<dyn Query> = match <[Term; 1]>::try_from(terms) {
        Ok([term]) => Box::new(TermQuery::new(term, IndexRecordOption::Basic)),
        Err(terms) => Box::new(PhraseQuery::new(terms)),
    };
    let weight = query.weight(EnableScoring::disabled_from_schema(&FIELDS.schema))?;
    Ok(weight.scorer(&part.segment.reader, 1.0)?)
}
