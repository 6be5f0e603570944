//! One order for hits by words and hits by meaning.
//!
//! Evidence is summed for each session, since the message with a question's words is often not the
//! one with its meaning.

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_index::{Hit, SessionKey};
use rookery_protocol::text::prefix;

use super::DEPTH;
use super::nearest::{Near, UNRELATED};
use crate::semantic::passages::PASSAGE_BYTES;

/// How many hits a cross-encoder reads.
const RERANKED: usize = 10;

pub struct Candidate {
    hit: Hit,
    passage: String,
    /// Both from 0 to 1.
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
        || (fold && a.copies + b.copies > 0 && a.entry.first_text == b.entry.first_text)
}

/// Best first. Unless it `may_add` hits, meaning only reorders those by words.
pub fn fuse(by_words: &[Hit], by_meaning: Vec<Near>, may_add: bool, fold: bool) -> Vec<Candidate> {
    let words = scaled(by_words.iter().map(|hit| hit.score.unwrap_or(0.0)).collect(), 0.0);
    let meanings = scaled(by_meaning.iter().map(|near| near.similarity).collect(), UNRELATED);
    let candidate = |(hit, words): (&Hit, f32)| {
        let passage = prefix(&hit.text, PASSAGE_BYTES).to_owned();
        Candidate { hit: hit.clone(), passage, words, meaning: 0.0, score: 0.0 }
    };
    let mut all: Vec<_> = by_words.iter().zip(words).map(candidate).collect();
    for (Near { hit, passage, .. }, meaning) in by_meaning.into_iter().zip(meanings) {
        match all
            .iter_mut()
            .take(by_words.len())
            .find(|candidate| is_same(&candidate.hit, &hit, fold))
        {
            Some(known) => (known.passage, known.meaning) = (passage, meaning),
            None if may_add => {
                all.push(Candidate { hit, passage, words: 0.0, meaning, score: 0.0 })
            }
            None => {}
        }
    }

    let mut sessions: HashMap<SessionKey, (f32, f32)> = HashMap::new();
    for candidate in &mut all {
        let (words, meaning) = sessions.entry(candidate.hit.session).or_default();
        (*words, *meaning) = (words.max(candidate.words), meaning.max(candidate.meaning));
        candidate.score = f32::midpoint(candidate.words, candidate.meaning);
    }
    sort(&mut all);
    // A session's best hit carries all its evidence. Its second counts half, and so on.
    let mut placed: HashMap<SessionKey, f32> = HashMap::new();
    for candidate in &mut all {
        let place = placed.entry(candidate.hit.session).or_default();
        *place += 1.0;
        let evidence = sessions.remove(&candidate.hit.session);
        candidate.score = evidence
            .map_or(candidate.score / *place, |(words, meaning)| f32::midpoint(words, meaning));
    }
    sort(&mut all);
    all
}

/// Raises the best few by up to 1, if `judge` scores their passages.
pub fn rerank(all: &mut [Candidate], judge: impl Fn(&[String]) -> Result<Vec<f32>>) -> Result<()> {
    let passages: Vec<_> =
        all.iter().take(RERANKED).map(|candidate| candidate.passage.clone()).collect();
    let scores = judge(&passages)?;
    let worst = scores.iter().copied().fold(f32::INFINITY, f32::min);
    for (candidate, merit) in all.iter_mut().zip(scaled(scores, worst)) {
        candidate.score += merit;
    }
    sort(all);
    Ok(())
}

/// The best becomes 1. What just missed a full list would be 0, and so would `nothing`.
fn scaled(scores: Vec<f32>, nothing: f32) -> Vec<f32> {
    let best = scores.iter().copied().fold(nothing, f32::max);
    let floor = scores.get(DEPTH - 1).copied().filter(|last| *last < best).unwrap_or(nothing);
    scores.iter().map(|score| (score - floor) / (best - floor).max(f32::EPSILON)).collect()
}

fn sort(all: &mut [Candidate]) {
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
}
