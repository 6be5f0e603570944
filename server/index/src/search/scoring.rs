//! BM25 twice over, from one pass through the postings: for messages, and for whole sessions.

use std::ops::Range;

use tantivy::DocId;
use tantivy::fieldnorm::FieldNormReader;

use super::census::{Census, kind_weights};
use super::clauses::Query;
use super::{postings, proximity};
use crate::error::Result;
use crate::storage::segment::Table;
use crate::view::{Part, Reach, Slot, View};

/// BM25's `k1`: how slowly repeats of a term stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much length counts against a text.
const LENGTH_PENALTY: f32 = 0.75;
/// Scores are summed for this many documents at a time, which fit in the processor's cache.
const WINDOW: usize = 4096;

/// Scores of one part's messages, in ascending order of documents.
pub type Scored = Vec<(DocId, f32)>;

/// Neighbours in one part's [`Scored`] that belong to one session.
pub struct Run {
    pub slot: Slot,
    pub part: u32,
    pub places: Range<usize>,
    pub best: f32,
}

pub struct Scores {
    /// For each part.
    pub messages: Vec<Scored>,
    pub runs: Vec<Run>,
    /// For each slot.
    pub sessions: Vec<f32>,
    /// For each clause, the most that it can add to a message. Zero if it matches nothing.
    pub worth: Vec<f32>,
}

/// What a count in a message is worth, by the message's kind and length.
pub struct Strength {
    /// By the low four bits of its traits.
    kinds: [f32; 16],
    dampings: [f32; 256],
}

impl Strength {
    fn new(census: &Census) -> Self {
        let length = |code: usize| FieldNormReader::id_to_fieldnorm(code as u8) as f32;
        Self {
            kinds: std::array::from_fn(|kind| kind_weights().get(kind).copied().unwrap_or(0.0)),
            dampings: std::array::from_fn(|code| {
                damping(length(code) / census.mean_message_length)
            }),
        }
    }

    #[inline(always)]
    pub fn of(&self, table: &Table, doc: DocId, count: f32) -> f32 {
        let damping = self.dampings[usize::from(table.lengths[doc as usize])];
        self.kinds[table.traits[doc as usize].kind()] * saturate(count, damping)
    }
}

pub fn score(view: &View, query: &Query) -> Result<Scores> {
    let census = Census::take(view);
    let strength = Strength::new(&census);
    let slots = view.sessions.len();
    let mut scores = Scores {
        messages: Vec::new(),
        runs: Vec::new(),
        sessions: vec![0.0; slots],
        worth: Vec::new(),
    };
    let mut strengths = vec![Vec::<Scored>::new(); view.parts.len()];
    for clause in &query.clauses {
        let mut evidence = vec![0.0; slots];
        let mut holders = 0;
        for (part, lists) in view.parts.iter().zip(&mut strengths) {
            let table = &*part.segment.table;
            let mut list = Scored::with_capacity(postings::at_most(part, &clause.terms)?);
            postings::each(part, &clause.terms, |doc, slot, count| {
                let strength = strength.of(table, doc, count as f32);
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

    for ((number, part), lists) in view.numbered_parts().zip(strengths) {
        let mut scored = sum(&lists, &scores.worth);
        if let Some(required) = postings::holding_all(part, &query.phrases)? {
            let mut required = required.into_iter().peekable();
            scored.retain(|&(doc, _)| {
                while required.next_if(|&it| it < doc).is_some() {}
                required.peek() == Some(&doc)
            });
        }
        add_runs(&mut scores.runs, number, part, &scored);
        scores.messages.push(scored);
    }
    proximity::reward(view, query, &strength, &mut scores)?;
    Ok(scores)
}

fn add_runs(runs: &mut Vec<Run>, number: u32, part: &Part, scored: &Scored) {
    let mut start = 0;
    for stretch in part.stretches() {
        let (Reach::Some(slot) | Reach::All(slot)) = stretch.reach else { continue };
        let mut length = 0;
        let mut best = 0;
        for (_, score) in scored[start..].iter().take_while(|(doc, _)| *doc < stretch.end) {
            // The bits of floats that are not negative order as their values do, and compare faster.
            (length, best) = (length + 1, best.max(score.to_bits()));
        }
        if length > 0 {
            let places = start..start + length;
            let best = f32::from_bits(best);
            runs.push(Run { slot, part: number, places, best });
        }
        start += length;
    }
}

fn add_evidence(sessions: &mut [f32], evidence: &[f32], weight: f32, census: &Census) {
    let holders = evidence.iter().filter(|&&amount| amount > 0.0).count();
    let worth = weight * rarity(holders, census.sessions);
    for ((score, &amount), &size) in sessions.iter_mut().zip(evidence).zip(&census.session_sizes) {
        *score += worth * saturate(amount, damping(size));
    }
}

/// Each document in any list, with its weighted sum.
fn sum(lists: &[Scored], worth: &[f32]) -> Scored {
    let mut rests: Vec<_> = lists.iter().map(Vec::as_slice).collect();
    let mut sums = Scored::with_capacity(lists.iter().map(Vec::len).sum());
    let mut totals = [0.0; WINDOW];
    let mut touched = [0_u64; WINDOW / 64];
    while let Some(base) = rests.iter().filter_map(|rest| Some(rest.first()?.0)).min() {
        for (rest, worth) in rests.iter_mut().zip(worth) {
            let inside = rest[..rest.len().min(WINDOW)]
                .partition_point(|&(doc, _)| ((doc - base) as usize) < WINDOW);
            for &(doc, strength) in rest.split_off(..inside).unwrap_or_default() {
                let place = (doc - base) as usize % WINDOW;
                totals[place] += worth * strength;
                touched[place / 64] |= 1 << (place % 64);
            }
        }
        for (word, bits) in touched.iter_mut().enumerate() {
            sums.extend((0..bits.count_ones()).map(|_| {
                let place = (word * 64 + bits.trailing_zeros() as usize) % WINDOW;
                *bits &= *bits - 1;
                (base + place as DocId, std::mem::take(&mut totals[place]))
            }));
        }
    }
    sums
}

fn rarity(holders: usize, all: f32) -> f32 {
    (((all - holders as f32).max(0.0) + 0.5) / (holders as f32 + 0.5)).ln_1p()
}

fn damping(relative_length: f32) -> f32 {
    SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length)
}

#[inline(always)]
fn saturate(count: f32, damping: f32) -> f32 {
    count / (count + damping)
}
