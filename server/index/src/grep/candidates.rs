//! The blocks in scope whose trigrams allow a match.

use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, InvertedIndexReader};

use super::plan::Plan;
use crate::error::Result;
use crate::storage::layout::FIELDS;
use crate::storage::segment::intersect;
use crate::view::{Address, Reach, View};

/// Beyond the rarest trigrams of a text, more of them rule out almost nothing.
const MAX_TRIGRAMS_PER_TEXT: usize = 24;

/// The addresses of the blocks' own documents.
pub fn candidates(view: &View, plan: &Plan) -> Result<Vec<Address>> {
    let mut found = Vec::new();
    for (number, part) in view.numbered_parts() {
        let rows = part.segment.table.blocks.iter().zip(&part.reach);
        let reached = rows.filter(|(_, reach)| !matches!(reach, Reach::Nothing));
        let within: Vec<_> = reached.map(|(row, _)| row.doc).collect();
        let trigrams = part.segment.reader.inverted_index(FIELDS.trigrams)?;
        let docs = narrow(&trigrams, plan, &within)?;
        found.extend(docs.into_iter().map(|doc| Address { part: number, doc }));
    }
    Ok(found)
}

fn narrow(trigrams: &InvertedIndexReader, plan: &Plan, within: &[DocId]) -> Result<Vec<DocId>> {
    match plan {
        _ if within.is_empty() => Ok(Vec::new()),
        Plan::Text(text) => holding(trigrams, text, within),
        Plan::All(parts) => {
            parts.iter().try_fold(within.to_vec(), |left, part| narrow(trigrams, part, &left))
        }
        Plan::Any(options) => {
            let mut docs = Vec::new();
            for option in options {
                docs.extend(narrow(trigrams, option, within)?);
                // The stable sort merges two ascending runs in one pass.
                docs.sort();
                docs.dedup();
            }
            Ok(docs)
        }
    }
}

fn holding(trigrams: &InvertedIndexReader, text: &str, within: &[DocId]) -> Result<Vec<DocId>> {
    let mut lists = Vec::new();
    for trigram in text.as_bytes().windows(3) {
        let Some(list) = trigrams.terms().get(trigram)? else { return Ok(Vec::new()) };
        lists.push(list);
    }
    lists.sort_by_key(|list| (list.doc_freq, list.postings_range.start));
    lists.dedup();
    let mut docs = within.to_vec();
    for list in lists.iter().take(MAX_TRIGRAMS_PER_TEXT) {
        docs =
            intersect(&docs, trigrams.read_postings_from_terminfo(list, IndexRecordOption::Basic)?);
        if docs.is_empty() {
            break;
        }
    }
    Ok(docs)
}
