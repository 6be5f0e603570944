//! Finds the messages in scope that hold a term or a phrase.

use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, Term};

use super::clauses::Phrase;
use crate::error::Result;
use crate::scoped::{Coverage, CoverageRun, ScopedIndex, ScopedSegment, SessionOrd};
use crate::storage::schema::FIELDS;
use crate::storage::segment::{docs, intersect};

/// Calls `visit` with each message in ascending order, its session, and how often it holds `terms`.
pub fn for_each_match(
    scoped: &ScopedSegment,
    terms: &[String],
    mut visit: impl FnMut(DocId, SessionOrd, u32),
) -> Result<()> {
    let [term] = terms else {
        for doc in docs(scoped.segment.phrase_matches(terms)?) {
            scoped
                .session_if_in_scope(doc)
                .into_iter()
                .for_each(|session_ord| visit(doc, session_ord, 1));
        }
        return Ok(());
    };
    let words = scoped.segment.reader.inverted_index(FIELDS.words)?;
    let term = Term::from_field_text(FIELDS.words, term);
    let Some(mut run) = words.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
        return Ok(());
    };
    let mut ahead = scoped.coverage_runs().iter();
    let mut coverage_run = CoverageRun { coverage: Coverage::Excluded, end: 0 };
    while !run.docs().is_empty() {
        for (&doc, &count) in run.docs().iter().zip(run.freqs()) {
            while doc >= coverage_run.end {
                let Some(&next) = ahead.next() else { return Ok(()) };
                coverage_run = next;
            }
            if let Some(session_ord) = scoped.session_if_covered(coverage_run.coverage, doc) {
                visit(doc, session_ord, count);
            }
        }
        run.advance();
    }
    Ok(())
}

/// An upper bound on the matches of a single term, and zero for a phrase.
pub fn capacity_for(scoped: &ScopedSegment, terms: &[String]) -> Result<usize> {
    let [term] = terms else { return Ok(0) };
    let words = scoped.segment.reader.inverted_index(FIELDS.words)?;
    Ok(words.doc_freq(&Term::from_field_text(FIELDS.words, term))? as usize)
}

/// The messages in scope that hold every phrase, in ascending order; `None` without phrases.
pub fn with_all_phrases(scoped: &ScopedSegment, phrases: &[Phrase]) -> Result<Option<Vec<DocId>>> {
    let Some((first, rest)) = phrases.split_first() else { return Ok(None) };
    let mut holding = Vec::new();
    for_each_match(scoped, &first.terms, |doc, _, _| holding.push(doc))?;
    for phrase in rest {
        if !holding.is_empty() {
            holding = intersect(&holding, scoped.segment.phrase_matches(&phrase.terms)?);
        }
    }
    Ok(Some(holding))
}

pub fn occurs(index: &ScopedIndex, phrase: &Phrase) -> Result<bool> {
    for scoped in &index.segments {
        if docs(scoped.segment.phrase_matches(&phrase.terms)?).any(|doc| scoped.is_in_scope(doc)) {
            return Ok(true);
        }
    }
    Ok(false)
}
