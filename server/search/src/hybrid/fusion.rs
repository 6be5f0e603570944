//! Merges the hits by words and the hits by meaning into one ranking.
//!
//! Evidence is summed for each session, since the message with a question's words is often not the
//! one with its meaning.

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_index::{Hit, SessionKey};
use rookery_protocol::text::prefix;

use super::HEAD_HITS;
use super::nearest::{MIN_SIMILARITY, SemanticHit};
use crate::semantic::passages::PASSAGE_BYTES;

/// How many hits a cross-encoder reads.
const RERANKED_HITS: usize = 10;

pub struct Candidate {
    hit: Hit,
    passage: String,
    /// How well its words and its meaning match, each from 0 to 1.
    words: f32,
    meaning: f32,
    score: f32,
}

impl Candidate {
    pub fn into_hit(self) -> Hit {
        Hit { score: Some(self.score), ..self.hit }
    }
}

/// When folding, the index may show a text by a copy that has no vector.
pub fn is_same(a: &Hit, b: &Hit, fold: bool) -> bool {
    (a.session, a.entry.number) == (b.session, b.entry.number)
        || (fold
            && a.copies + b.copies > 0
            && a.entry.original_checksum == b.entry.original_checksum)
}

/// Returns the best first. Unless `may_add` is set, the hits by meaning only reorder those by words.
pub fn fuse(
    by_words: &[Hit],
    by_meaning: Vec<SemanticHit>,
    may_add: bool,
    fold: bool,
) -> Vec<Candidate> {
    let words = scaled(by_words.iter().map(|hit| hit.score.unwrap_or(0.0)).collect(), 0.0);
    let meanings = scaled(by_meaning.iter().map(|near| near.similarity).collect(), MIN_SIMILARITY);
    let candidate = |(hit, words): (&Hit, f32)| {
        let passage = prefix(&hit.text, PASSAGE_BYTES).to_owned();
        Candidate { hit: hit.clone(), passage, words, meaning: 0.0, score: 0.0 }
    };
    let mut all: Vec<_> = by_words.iter().zip(words).map(candidate).collect();
    for (SemanticHit { hit, passage, .. }, meaning) in by_meaning.into_iter().zip(meanings) {
        match all
            .iter_mut()
            .take(by_words.len())
            .find(|candidate| is_same(&candidate.hit, &hit, fold))
        {
            Some(known) => {
                known.passage = passage;
                known.meaning = meaning;
            }
            None if may_add => {
                all.push(Candidate { hit, passage, words: 0.0, meaning, score: 0.0 })
            }
            None => {}
        }
    }

    let mut sessions: HashMap<SessionKey, (f32, f32)> = HashMap::new();
    for candidate in &mut all {
        let (words, meaning) = sessions.entry(candidate.hit.session).or_default();
        *words = words.max(candidate.words);
        *meaning = meaning.max(candidate.meaning);
        candidate.score = f32::midpoint(candidate.words, candidate.meaning);
    }
    sort(&mut all);
    // A session's best hit carries all its evidence. Its second counts half, and so on.
    let mut ranks: HashMap<SessionKey, f32> = HashMap::new();
    for candidate in &mut all {
        let rank = ranks.entry(candidate.hit.session).or_default();
        *rank += 1.0;
        let evidence = sessions.remove(&candidate.hit.session);
        candidate.score = evidence
            .map_or(candidate.score / *rank, |(words, meaning)| f32::midpoint(words, meaning));
    }
    sort(&mut all);
    all
}

/// Raises the best few by up to 1, if `score_passages` scores their passages.
pub fn rerank(
    all: &mut [Candidate],
    score_passages: impl Fn(&[String]) -> Result<Vec<f32>>,
) -> Result<()> {
    let passages: Vec<_> =
        all.iter().take(RERANKED_HITS).map(|candidate| candidate.passage.clone()).collect();
    let scores = score_passages(&passages)?;
    let worst = scores.iter().copied().fold(f32::INFINITY, f32::min);
    for (candidate, bonus) in all.iter_mut().zip(scaled(scores, worst)) {
        candidate.score += bonus;
    }
    sort(all);
    Ok(())
}

/// Scales the best score to 1. The last score of a full list becomes 0, or else `zero` does.
fn scaled(scores: Vec<f32>, zero: f32) -> Vec<f32> {
    let best = scores.iter().copied().fold(zero, f32::max);
    let lowest = scores.get(HEAD_HITS - 1).copied().filter(|last| *last < best).unwrap_or(zero);
    scores.iter().map(|score| (score - lowest) / (best - lowest).max(f32::EPSILON)).collect()
}

fn sort(all: &mut [Candidate]) {
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
}
