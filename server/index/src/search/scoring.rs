//! BM25 twice over, from one pass through the postings: for messages, and for whole sessions.

use tantivy::DocId;
use tantivy::fieldnorm::FieldNormReader;

use super::census::{Census, kind_weights};
use super::clauses::Query;
use super::postings;
use crate::error::Result;
use crate::view::{Address, View};

/// BM25's `k1`: how slowly repeats of a term stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much length counts against a text.
const LENGTH_PENALTY: f32 = 0.75;
/// Scores are summed for this many documents at a time, which fit in the processor's cache.
const WINDOW: usize = 4096;

#[derive(Clone, Copy)]
pub struct Scored {
    pub score: f32,
    pub message: Address,
}

pub struct Scores {
    /// For each slot, the session's matching messages in no order.
    pub messages: Vec<Vec<Scored>>,
    /// For each slot.
    pub sessions: Vec<f32>,
    /// For each clause, the most that it can add to a message. Zero if it matches nothing.
    pub worth: Vec<f32>,
}

/// How strongly each message of one part holds one clause, in ascending order of documents.
type Strengths = Vec<(DocId, f32)>;

pub fn score(view: &View, query: &Query) -> Result<Scores> {
    let (census, weights) = (Census::take(view), kind_weights());
    let damping: [f32; 256] = std::array::from_fn(|code| {
        damping(FieldNormReader::id_to_fieldnorm(code as u8) as f32 / census.mean_message_length)
    });
    let slots = view.sessions.len();
    let mut scores =
        Scores { messages: vec![Vec::new(); slots], sessions: vec![0.0; slots], worth: Vec::new() };
    let mut strengths = vec![Vec::<Strengths>::new(); view.parts.len()];
    for clause in &query.clauses {
        let (mut evidence, mut holders) = (vec![0.0; slots], 0);
        for (part, lists) in view.parts.iter().zip(&mut strengths) {
            let (segment, mut list) = (part.segment, Strengths::new());
            postings::each(part, &clause.terms, |doc, slot, count| {
                let weight = weights[segment.table.traits[doc as usize].kind()];
                let length = usize::from(segment.lengths.fieldnorm_id(doc));
                let strength = weight * saturate(count as f32, damping[length]);
                evidence[slot as usize] += strength;
                list.push((doc, strength));
            })?;
            holders += list.len();
            lists.push(list);
        }
        let worth = if holders == 0 { 0.0 } else { rarity(holders, census.messages) };
        scores.worth.push(clause.weight * worth);
        add_evidence(&mut scores.sessions, &evidence, clause.weight, &census);
    }

    for ((number, part), lists) in view.numbered_parts().zip(&strengths) {
        let required = postings::holding_all(part, &query.phrases)?;
        sum(lists, &scores.worth, |doc, score| {
            if required.as_ref().is_none_or(|docs| docs.binary_search(&doc).is_ok())
                && let Some(slot) = part.admit(doc)
            {
                let message = Address { part: number, doc };
                scores.messages[slot as usize].push(Scored { score, message });
            }
        });
    }
    Ok(scores)
}

fn add_evidence(sessions: &mut [f32], evidence: &[f32], weight: f32, census: &Census) {
    let holders = evidence.iter().filter(|&&amount| amount > 0.0).count();
    let worth = weight * rarity(holders, census.sessions);
    for ((score, &amount), &size) in sessions.iter_mut().zip(evidence).zip(&census.session_sizes) {
        *score += worth * saturate(amount, damping(size));
    }
}

/// Calls `visit` once for each document in any list, with its weighted sum.
fn sum(lists: &[Strengths], worth: &[f32], mut visit: impl FnMut(DocId, f32)) {
    let mut rests: Vec<_> = lists.iter().map(Vec::as_slice).collect();
    let (mut totals, mut touched) = (vec![0.0; WINDOW], Vec::new());
    while let Some(base) = rests.iter().filter_map(|rest| Some(rest.first()?.0)).min() {
        for (rest, worth) in rests.iter_mut().zip(worth) {
            let inside = rest.partition_point(|&(doc, _)| ((doc - base) as usize) < WINDOW);
            for &(doc, strength) in rest.split_off(..inside).unwrap_or_default() {
                let total = &mut totals[(doc - base) as usize];
                if *total == 0.0 {
                    touched.push(doc);
                }
                *total += worth * strength;
            }
        }
        for doc in touched.drain(..) {
            visit(doc, std::mem::take(&mut totals[(doc - base) as usize]));
        }
    }
}

fn rarity(holders: usize, all: f32) -> f32 {
    (((all - holders as f32).max(0.0) + 0.5) / (holders as f32 + 0.5)).ln_1p()
}

fn damping(relative_length: f32) -> f32 {
    SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length)
}

fn saturate(count: f32, damping: f32) -> f32 {
    count / (count + damping)
}
