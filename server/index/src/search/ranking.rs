//! Orders scored messages: a message's own score fused with its session's, and lowered for each
//! hit that the session already has.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::scoring::{Run, Scored, Scores};
use crate::SessionKey;
use crate::error::Result;
use crate::fold::Folder;
use crate::view::{Address, View};

/// The part of a fused score that comes from the whole session.
const SESSION_SHARE: f32 = 0.4;

/// A score that is not negative. The bits of such floats order as their values do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Score(u32);

impl Score {
    fn new(value: f32) -> Self {
        Self(value.to_bits())
    }

    fn value(self) -> f32 {
        f32::from_bits(self.0)
    }
}

pub struct Placed {
    pub message: Address,
    pub score: f32,
    pub copies: u32,
}

/// One session's messages that are still to be placed.
struct Contender {
    /// Its places in `runs`, moved to `ordered` when the session first leads. Most never do.
    unordered: Range<usize>,
    /// By score, then by number.
    ordered: BinaryHeap<(Score, u32, Address)>,
    session_score: f32,
    placed: u32,
}

pub struct Ranking<'a> {
    view: &'a View<'a>,
    folder: Folder<'a>,
    messages: Vec<Scored>,
    /// In order of slots.
    runs: Vec<Run>,
    contenders: Vec<Contender>,
    /// Each contender's place, by the fused score of its best message.
    leaders: BinaryHeap<(Score, Reverse<SessionKey>, usize)>,
    best_message: f32,
    best_session: f32,
}

impl<'a> Ranking<'a> {
    pub fn new(view: &'a View, scores: Scores, fold: bool) -> Self {
        let Scores { messages, mut runs, sessions, .. } = scores;
        runs.sort_by_key(|run| run.slot);
        let mut bests = Vec::new();
        let mut contenders = Vec::new();
        let mut end = 0;
        for (slot, &session_score) in (0..).zip(&sessions) {
            let unordered =
                end..end + runs[end..].iter().take_while(|run| run.slot == slot).count();
            end = unordered.end;
            bests.push(runs[unordered.clone()].iter().map(|run| run.best).reduce(f32::max));
            contenders.push(Contender {
                unordered,
                ordered: BinaryHeap::new(),
                session_score,
                placed: 0,
            });
        }
        let mut ranking = Self {
            view,
            folder: Folder::new(view, fold),
            messages,
            runs,
            contenders,
            leaders: BinaryHeap::new(),
            best_message: bests.iter().flatten().copied().fold(f32::MIN_POSITIVE, f32::max),
            best_session: sessions.iter().copied().fold(f32::MIN_POSITIVE, f32::max),
        };
        for (slot, best) in bests.into_iter().enumerate() {
            ranking.enter(slot, best);
        }
        ranking
    }

    fn enter(&mut self, slot: usize, message_score: Option<f32>) {
        let Some(message_score) = message_score else { return };
        let contender = &self.contenders[slot];
        let fused = (1.0 - SESSION_SHARE) * message_score / self.best_message
            + SESSION_SHARE * contender.session_score / self.best_session;
        let spread = fused / (1.0 + contender.placed as f32);
        self.leaders.push((Score::new(spread), Reverse(self.view.sessions[slot]), slot));
    }

    pub fn next(&mut self) -> Result<Option<Placed>> {
        while let Some((score, _, slot)) = self.leaders.pop() {
            let contender = &mut self.contenders[slot];
            for Run { part, places, .. } in &self.runs[std::mem::take(&mut contender.unordered)] {
                let segment = self.view.parts[*part as usize].segment;
                let scored = self.messages[*part as usize][places.clone()].iter();
                contender.ordered.extend(scored.map(|&(doc, score)| {
                    (Score::new(score), segment.number(doc), Address { part: *part, doc })
                }));
            }
            let Some((.., message)) = contender.ordered.pop() else { continue };
            let copies = self.folder.copies(message)?;
            contender.placed += u32::from(copies.is_some());
            let runner_up = contender.ordered.peek().map(|(score, ..)| score.value());
            self.enter(slot, runner_up);
            if let Some(copies) = copies {
                return Ok(Some(Placed { message, score: score.value(), copies }));
            }
        }
        Ok(None)
    }
}
