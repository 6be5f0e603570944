//! Orders scored messages: a message's own score fused with its session's, and lowered for each
//! hit that the session already has.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::ops::Range;

use super::scoring::{Run, Scored, Scores};
use crate::duplicates::{Deduplicator, DuplicateGroup};
use crate::error::Result;
use crate::scoped::{DocAddress, ScopedIndex};
use crate::{SessionKey, SessionSet};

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

pub struct RankedMessage {
    pub message: DocAddress,
    pub score: f32,
    pub copies: u32,
}

/// One session's messages that are not yet ranked.
struct SessionQueue {
    session: SessionKey,
    /// Its range of `runs`. These are sorted into `ordered` only if the session reaches the top.
    unordered: Range<usize>,
    /// By score, then by number.
    ordered: BinaryHeap<(Score, u32, DocAddress)>,
    session_score: f32,
    hits_so_far: u32,
}

pub struct Ranking<'a> {
    index: &'a ScopedIndex<'a>,
    deduplicator: Deduplicator<'a>,
    messages: Vec<Scored>,
    /// Sorted by session.
    runs: Vec<Run>,
    queues: Vec<SessionQueue>,
    /// The index of each queue, ordered by the fused score of its best message.
    leaders: BinaryHeap<(Score, Reverse<SessionKey>, usize)>,
    best_message: f32,
    best_session: f32,
    /// The sessions that were scored, unless all in scope were.
    shortlist: Option<SessionSet>,
    /// The messages of other sessions that have been shown in place of a copy.
    originals: HashSet<DocAddress>,
}

impl<'a> Ranking<'a> {
    pub fn new(
        index: &'a ScopedIndex,
        scores: Scores,
        fold: bool,
        shortlist: Option<SessionSet>,
    ) -> Self {
        let Scores { messages, mut runs, sessions, .. } = scores;
        runs.sort_by_key(|run| run.session_ord);
        let mut bests = Vec::new();
        let mut queues = Vec::new();
        let mut end = 0;
        for (session_ord, &(session, session_score)) in (0..).zip(&sessions) {
            let unordered = end..end
                + runs[end..].iter().take_while(|run| run.session_ord == session_ord).count();
            end = unordered.end;
            bests.push(runs[unordered.clone()].iter().map(|run| run.best).reduce(f32::max));
            queues.push(SessionQueue {
                session,
                unordered,
                ordered: BinaryHeap::new(),
                session_score,
                hits_so_far: 0,
            });
        }
        let mut ranking = Self {
            index,
            deduplicator: Deduplicator::new(index, fold),
            messages,
            runs,
            queues,
            leaders: BinaryHeap::new(),
            best_message: bests.iter().flatten().copied().fold(f32::MIN_POSITIVE, f32::max),
            best_session: sessions
                .iter()
                .map(|(_, score)| *score)
                .fold(f32::MIN_POSITIVE, f32::max),
            shortlist,
            originals: HashSet::new(),
        };
        for (session_ord, best) in bests.into_iter().enumerate() {
            ranking.enqueue(session_ord, best);
        }
        ranking
    }

    fn enqueue(&mut self, session_ord: usize, message_score: Option<f32>) {
        let Some(message_score) = message_score else { return };
        let queue = &self.queues[session_ord];
        let fused = (1.0 - SESSION_SHARE) * message_score / self.best_message
            + SESSION_SHARE * queue.session_score / self.best_session;
        let spread = fused / (1.0 + queue.hits_so_far as f32);
        self.leaders.push((Score::new(spread), Reverse(queue.session), session_ord));
    }

    pub fn next(&mut self) -> Result<Option<RankedMessage>> {
        while let Some((score, _, session_ord)) = self.leaders.pop() {
            let queue = &mut self.queues[session_ord];
            for Run { segment_ord, entries, .. } in &self.runs[std::mem::take(&mut queue.unordered)]
            {
                let segment = self.index.segments[*segment_ord as usize].segment;
                let scored = self.messages[*segment_ord as usize][entries.clone()].iter();
                queue.ordered.extend(scored.map(|&(doc, score)| {
                    (
                        Score::new(score),
                        segment.number(doc),
                        DocAddress { segment_ord: *segment_ord, doc },
                    )
                }));
            }
            let Some((.., message)) = queue.ordered.pop() else { continue };
            let DuplicateGroup { representative, others } = self.deduplicator.group(message)?;
            let holder = self.index.segment_of(representative).position(representative.doc).session;
            let is_unscored =
                self.shortlist.as_ref().is_some_and(|listed| !listed.contains(holder));
            let is_shown =
                representative == message || is_unscored && self.originals.insert(representative);
            queue.hits_so_far += u32::from(is_shown);
            let runner_up = queue.ordered.peek().map(|(score, ..)| score.value());
            self.enqueue(session_ord, runner_up);
            if is_shown {
                let score = score.value();
                return Ok(Some(RankedMessage { message: representative, score, copies: others }));
            }
        }
        Ok(None)
    }
}
