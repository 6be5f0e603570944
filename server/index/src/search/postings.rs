//! Finds the messages in scope that hold a term or a phrase.

use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, TERMINATED, Term};

use super::clauses::Phrase;
use crate::error::Result;
use crate::scoped::{ScopedIndex, ScopedSegment};
use crate::storage::schema::FIELDS;
use crate::storage::segment::{docs, intersect};

/// Calls `visit` with each message in ascending order, the index of its run in the segment, and how
/// often it holds `terms`. What lies between the runs is skipped unread.
pub fn for_each_match(
    scoped: &ScopedSegment,
    terms: &[String],
    mut visit: impl FnMut(DocId, usize, u32),
) -> Result<()> {
    let [term] = terms else { return for_each_phrase_match(scoped, terms, visit) };
    let runs = scoped.runs();
    let Some(mut run) = runs.first() else { return Ok(()) };
    let words = scoped.segment.reader.inverted_index(FIELDS.words)?;
    let term = Term::from_field_text(FIELDS.words, term);
    let Some(mut list) = words.read_block_postings(&term, IndexRecordOption::WithFreqs)? else {
        return Ok(());
    };
    let mut run_ord = 0;
    while let Some(&last) = list.docs().last() {
        if last < run.messages.start {
            list.seek(run.messages.start);
            if list.docs().last().is_none_or(|&last| last < run.messages.start) {
                break;
            }
        }
        for (&doc, &count) in list.docs().iter().zip(list.freqs()) {
            while doc >= run.messages.end {
                run_ord += 1;
                let Some(next) = runs.get(run_ord) else { return Ok(()) };
                run = next;
            }
            if doc >= run.messages.start && scoped.admits(run.coverage, doc) {
                visit(doc, run_ord, count);
            }
        }
        list.advance();
    }
    Ok(())
}

fn for_each_phrase_match(
    scoped: &ScopedSegment,
    terms: &[String],
    mut visit: impl FnMut(DocId, usize, u32),
) -> Result<()> {
    if scoped.runs().is_empty() {
        return Ok(());
    }
    let mut matches = scoped.segment.phrase_matches(terms)?;
    for (run_ord, run) in scoped.runs().iter().enumerate() {
        if matches.doc() < run.messages.start && matches.seek(run.messages.start) == TERMINATED {
            break;
        }
        while matches.doc() < run.messages.end {
            if scoped.admits(run.coverage, matches.doc()) {
                visit(matches.doc(), run_ord, 1);
            }
            matches.advance();
        }
    }
    Ok(())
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
