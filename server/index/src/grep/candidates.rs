//! The blocks in scope whose trigrams and words allow a match.

use tantivy::postings::{BlockSegmentPostings, Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, InvertedIndexReader, Term};

use super::plan::Plan;
use crate::SessionKey;
use crate::error::Result;
use crate::scoped::{DocAddress, ScopedIndex, ScopedSegment};
use crate::storage::schema::FIELDS;
use crate::storage::segment::{Segment, intersect};
use crate::text::words::term;

/// Beyond the rarest trigrams of a text, more of them rule out almost nothing.
const MAX_TRIGRAMS_PER_TEXT: usize = 24;
const MAX_WORDS_PER_TEXT: usize = 8;

/// The blocks' own documents.
pub fn candidates(scoped: &ScopedSegment, plan: &Plan) -> Result<Vec<DocId>> {
    let segment = scoped.segment;
    let docs = &segment.table.block_docs;
    if scoped.is_narrow() {
        let blocks = scoped.runs().iter().flat_map(|run| run.blocks.clone());
        return narrow(segment, plan, &Vec::from_iter(blocks.map(|block| docs[block as usize])));
    }
    let mut found = narrow(segment, plan, docs)?;
    found.retain(|&doc| scoped.coverage(segment.row_of(doc)).is_some());
    Ok(found)
}

/// The same for one session, in every segment.
pub fn of_session(
    index: &ScopedIndex,
    plan: &Plan,
    session: SessionKey,
) -> Result<Vec<DocAddress>> {
    let mut found = Vec::new();
    for (segment_ord, scoped) in index.numbered_segments() {
        let rows = scoped.segment.rows_of(session).filter(|row| scoped.coverage(row).is_some());
        let docs = narrow(scoped.segment, plan, &Vec::from_iter(rows.map(|row| row.doc)))?;
        found.extend(docs.into_iter().map(|doc| DocAddress { segment_ord, doc }));
    }
    Ok(found)
}

fn narrow(segment: &Segment, plan: &Plan, within: &[DocId]) -> Result<Vec<DocId>> {
    match plan {
        _ if within.is_empty() => Ok(Vec::new()),
        Plan::Text(text) => {
            let trigrams = segment.reader.inverted_index(FIELDS.trigrams)?;
            with_words(segment, text, with_trigrams(&trigrams, text, within)?)
        }
        Plan::All(parts) => {
            parts.iter().try_fold(within.to_vec(), |left, part| narrow(segment, part, &left))
        }
        Plan::Any(options) => {
            let mut docs = Vec::new();
            for option in options {
                docs.extend(narrow(segment, option, within)?);
                // The stable sort merges two ascending runs in one pass.
                docs.sort();
                docs.dedup();
            }
            Ok(docs)
        }
    }
}

fn with_trigrams(
    trigrams: &InvertedIndexReader,
    text: &str,
    within: &[DocId],
) -> Result<Vec<DocId>> {
    let mut lists = Vec::new();
    for trigram in text.as_bytes().windows(3) {
        let Some(list) = trigrams.terms().get(trigram)? else { return Ok(Vec::new()) };
        lists.push(list);
    }
    lists.sort_by_key(|list| (list.doc_freq, list.postings_range.start));
    lists.dedup();
    let mut docs = within.to_vec();
    for list in lists.iter().take(MAX_TRIGRAMS_PER_TEXT) {
        // Seeking pays only where it passes over most of the list.
        if docs.len() < list.doc_freq as usize / 16 {
            let postings = trigrams.read_postings_from_terminfo(list, IndexRecordOption::Basic)?;
            docs = intersect(&docs, postings);
        } else {
            let basic = IndexRecordOption::Basic;
            keep_marked(&mut docs, trigrams.read_block_postings_from_terminfo(list, basic)?);
        }
        if docs.is_empty() {
            break;
        }
    }
    Ok(docs)
}

/// Keeps those of the ascending `docs` that are in the list, with no branch to mispredict.
fn keep_marked(docs: &mut Vec<DocId>, mut list: BlockSegmentPostings) {
    let (Some(&first), Some(&last)) = (docs.first(), docs.last()) else { return };
    // The last element takes every document that is out of range.
    let mut marks = vec![false; (last - first) as usize + 2];
    while !list.docs().is_empty() {
        for doc in list.docs() {
            marks[doc.wrapping_sub(first).min(last - first + 1) as usize] = true;
        }
        list.advance();
    }
    let mut kept = 0;
    for at in 0..docs.len() {
        docs[kept] = docs[at];
        kept += usize::from(marks[(docs[at] - first) as usize]);
    }
    docs.truncate(kept);
}

/// Most blocks have all the trigrams of a sentence in common words, but few have its words in a
/// row. The first and the last may be parts of longer words, so only those between them count.
fn with_words(segment: &Segment, text: &str, blocks: Vec<DocId>) -> Result<Vec<DocId>> {
    let mut pieces = text.split(|char: char| !char.is_ascii_alphanumeric());
    let _ = pieces.next();
    let _ = pieces.next_back();
    let terms: Vec<String> =
        pieces.filter(|word| !word.is_empty()).take(MAX_WORDS_PER_TEXT).map(term).collect();
    if blocks.is_empty() || terms.is_empty() || !text.is_ascii() {
        return Ok(blocks);
    }
    let words = segment.reader.inverted_index(FIELDS.words)?;
    let mut lists = Vec::new();
    for (place, term) in (0..).zip(&terms) {
        let term = Term::from_field_text(FIELDS.words, term);
        let with_positions = IndexRecordOption::WithFreqsAndPositions;
        let Some(list) = words.read_postings(&term, with_positions)? else { return Ok(Vec::new()) };
        lists.push((place, list));
    }
    lists.sort_by_key(|(_, list)| list.doc_freq());
    // Where even the rarest is common, a page fills sooner than they can all be looked at.
    if lists[0].1.doc_freq() > 64 + segment.reader.max_doc() / 16 {
        return Ok(blocks);
    }
    let has_words = |block: &DocId| {
        let messages = &segment.row_of(*block).messages;
        let mut doc = messages.start;
        while doc < messages.end {
            let mut reached = lists
                .iter_mut()
                .map(|(_, list)| if list.doc() < doc { list.seek(doc) } else { list.doc() });
            match reached.find(|next| *next > doc) {
                Some(next) => doc = next,
                None if are_in_a_row(&mut lists) => return true,
                None => doc += 1,
            }
        }
        false
    };
    Ok(blocks.into_iter().filter(has_words).collect())
}

/// Each list is at the same message, and comes with its word's place in the row.
fn are_in_a_row(lists: &mut [(u32, SegmentPostings)]) -> bool {
    let mut starts: Option<Vec<u32>> = None;
    for (place, list) in lists {
        let mut own = Vec::new();
        list.positions_with_offset(MAX_WORDS_PER_TEXT as u32 - *place, &mut own);
        own.retain(|start| {
            starts.as_ref().is_none_or(|starts| starts.binary_search(start).is_ok())
        });
        starts = Some(own);
    }
    starts.is_some_and(|starts| !starts.is_empty())
}
