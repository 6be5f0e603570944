//! Finds the messages in scope that hold a term or a phrase.

use tantivy::postings::BlockSegmentPostings;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, TERMINATED, Term};

use super::clauses::Phrase;
use super::scoring::{Scored, TermScorer};
use crate::error::Result;
use crate::scoped::{ScopedIndex, ScopedSegment};
use crate::storage::schema::FIELDS;
use crate::storage::segment::{Segment, docs, intersect};

/// Calls `visit` with each message in ascending order, the index of its run in the segment, and how
/// often it holds `terms`. What lies between the runs is skipped unread.
pub fn for_each_match(
    scoped: &ScopedSegment,
    terms: &[String],
    mut visit: impl FnMut(DocId, usize, u32),
) -> Result<()> {
    let [term] = terms else { return for_each_phrase_match(scoped, terms, visit) };
    if scoped.is_known_empty() {
        return Ok(());
    }
    let Some(mut list) = with_counts(scoped.segment, term)? else { return Ok(()) };
    let runs = scoped.runs();
    let Some(mut run) = runs.first() else { return Ok(()) };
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

/// The same matches with their scores. In a wide scope, whether the next one is in scope cannot be
/// predicted, so these loops have no branch on that. The rows are read together, so that the waits for
/// memory overlap.
pub fn scored_matches(
    scoped: &ScopedSegment,
    terms: &[String],
    scorer: &TermScorer,
) -> Result<Scored> {
    let table = &*scoped.segment.table;
    let mut scored = Scored::new();
    let ([term], true) = (terms, scoped.is_wide()) else {
        for_each_match(scoped, terms, |doc, _, count| {
            scored.push((doc, scorer.of(table, doc, count as f32)))
        })?;
        return Ok(scored);
    };
    let Some(mut list) = with_counts(scoped.segment, term)? else { return Ok(scored) };
    let bits = scoped.scope_bits();
    scored.resize(list.doc_freq() as usize + 1, (0, 0.0));
    let mut kept = 0;
    while !list.docs().is_empty() {
        for (&doc, &count) in list.docs().iter().zip(list.freqs()) {
            scored[kept] = (doc, count as f32);
            kept += (bits[doc as usize / 64] >> (doc % 64) & 1) as usize;
        }
        list.advance();
    }
    scored.truncate(kept);
    let rows = Vec::from_iter(scored.iter().map(|(doc, _)| table.docs[*doc as usize]));
    kept = 0;
    for (at, row) in rows.into_iter().enumerate() {
        let (doc, count) = scored[at];
        scored[kept] = (doc, scorer.of_row(row, count));
        kept += usize::from(scoped.admits_kind(row.flags.kind()));
    }
    scored.truncate(kept);
    Ok(scored)
}

fn with_counts(segment: &Segment, term: &str) -> Result<Option<BlockSegmentPostings>> {
    let words = segment.reader.inverted_index(FIELDS.words)?;
    let term = Term::from_field_text(FIELDS.words, term);
    Ok(words.read_block_postings(&term, IndexRecordOption::WithFreqs)?)
}

/// Of the ascending `docs`, the index of each that holds the term, and how often it does.
pub fn counts(
    segment: &Segment,
    term: &str,
    docs: impl Iterator<Item = DocId>,
) -> Result<Vec<(usize, u32)>> {
    let Some(mut list) = with_counts(segment, term)? else { return Ok(Vec::new()) };
    let count = |(at, doc)| {
        let found = list.seek(doc);
        (list.docs().get(found) == Some(&doc)).then(|| (at, list.freq(found)))
    };
    Ok(docs.enumerate().filter_map(count).collect())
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
