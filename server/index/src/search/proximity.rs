//! Raises the best messages where the query's words stand close together.
//!
//! Positions are dear to read, so only the leading messages and the rarest words are looked at.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tantivy::postings::Postings;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, Term};

use super::clauses::Query;
use super::scoring::{Scores, Strength};
use crate::error::Result;
use crate::storage::layout::FIELDS;
use crate::view::{Part, View};

const MAX_MESSAGES: usize = 64;
const MAX_TERMS: usize = 8;
/// Words that stand side by side count this much more.
const REWARD: f32 = 0.4;

pub fn reward(view: &View, query: &Query, strength: &Strength, scores: &mut Scores) -> Result<()> {
    let clauses = query.clauses.iter().zip(&scores.worth);
    let mut terms: Vec<(&str, f32)> = clauses
        .filter(|(it, worth)| it.terms.len() == 1 && **worth > 0.0)
        .map(|(it, worth)| (&*it.terms[0], *worth))
        .collect();
    terms.sort_by(|a, b| b.1.total_cmp(&a.1));
    terms.truncate(MAX_TERMS);
    if terms.len() < 2 {
        return Ok(());
    }
    let leaders = leaders(scores);
    for (number, part) in view.numbered_parts() {
        let own: Vec<_> =
            leaders.iter().filter(|(run, _)| scores.runs[*run].part == number).collect();
        let scored = &mut scores.messages[number as usize];
        let docs: Vec<DocId> = own.iter().map(|(_, place)| scored[*place].0).collect();
        for (&(run, place), words) in own.into_iter().zip(occurrences(part, &terms, &docs)?) {
            let (doc, score) = &mut scored[place];
            for ((_, worth), nearness) in terms.iter().zip(nearness(&words)) {
                *score += REWARD * worth * strength.of(&part.segment.table, *doc, nearness);
            }
            scores.runs[run].best = scores.runs[run].best.max(*score);
        }
    }
    Ok(())
}

/// Each as its run and its place in its part, in the order of documents.
fn leaders(scores: &Scores) -> Vec<(usize, usize)> {
    let mut by_best: BinaryHeap<_> =
        scores.runs.iter().enumerate().map(|(at, run)| (run.best.to_bits(), Reverse(at))).collect();
    let mut found = Vec::new();
    for (_, Reverse(at)) in std::iter::from_fn(|| by_best.pop()).take(MAX_MESSAGES) {
        let run = &scores.runs[at];
        found.extend(run.places.clone().map(|place| {
            (Reverse(scores.messages[run.part as usize][place].1.to_bits()), at, place)
        }));
    }
    if found.len() > MAX_MESSAGES {
        found.select_nth_unstable(MAX_MESSAGES);
    }
    let mut leaders: Vec<_> =
        found.into_iter().take(MAX_MESSAGES).map(|(_, run, place)| (run, place)).collect();
    leaders.sort_unstable();
    leaders
}

/// For each document, the positions of the terms, each with which term it is.
fn occurrences(
    part: &Part,
    terms: &[(&str, f32)],
    docs: &[DocId],
) -> Result<Vec<Vec<(u32, usize)>>> {
    let mut found = vec![Vec::new(); docs.len()];
    let mut positions = Vec::new();
    let words = part.segment.reader.inverted_index(FIELDS.words)?;
    for (which, (term, _)) in terms.iter().enumerate().filter(|_| !docs.is_empty()) {
        let term = Term::from_field_text(FIELDS.words, term);
        let Some(mut postings) =
            words.read_postings(&term, IndexRecordOption::WithFreqsAndPositions)?
        else {
            continue;
        };
        for (&doc, own) in docs.iter().zip(&mut found) {
            if postings.doc() == doc || (postings.doc() < doc && postings.seek(doc) == doc) {
                postings.positions(&mut positions);
                own.extend(positions.iter().map(|&position| (position, which)));
            }
        }
    }
    found.iter_mut().for_each(|own| own.sort_unstable());
    Ok(found)
}

/// For each term, how much it has another for a neighbour: by the inverse square of the distance.
fn nearness(words: &[(u32, usize)]) -> [f32; MAX_TERMS] {
    let mut nearness = [0.0; MAX_TERMS];
    // The parts of an identifier share a position.
    for [(at, one), (next, other)] in
        words.array_windows().filter(|[a, b]| a.1 != b.1 && a.0 != b.0)
    {
        let amount = ((next - at) as f32).powi(-2);
        nearness[*one] += amount;
        nearness[*other] += amount;
    }
    nearness
}
