//! Chooses the sessions that are worth scoring in a large scope, with a bounded amount of work.
//!
//! Every word of the query is followed through the newest segments, which shows how common it is. The
//! rarest are then followed further back, for as long as the work lasts. The best messages so far are
//! looked up in the lists of the other words. Only matches in scope count as work, so no hidden text
//! can change what is chosen.

use std::cmp::Reverse;
use std::collections::HashSet;

use tantivy::DocId;

use super::clauses::Query;
use super::postings;
use super::scoring::{Frequency, Scored, Statistics, TermScorer};
use super::stats::ScopeSize;
use crate::SessionSet;
use crate::error::Result;
use crate::scoped::{DocAddress, ScopedIndex, ScopedSegment};

/// This part of the work is shared equally, to learn how common each word is.
const SAMPLE_DIVISOR: usize = 16;
/// This many of a word's matches show how it is spread over sessions.
const SESSIONS_SAMPLE: usize = 1_000;
const MAX_SESSIONS: u64 = 100;
const MIN_SESSIONS: u64 = 20;
/// The shortlist may hold this part of the messages that one query may score.
const MESSAGES_DIVISOR: usize = 4;
/// The sessions are taken from this many of the best messages.
const MAX_CANDIDATES: usize = 3_000;
/// What a word is assumed to add to a good message where it was not looked for, as a share of the
/// most that it can add. Without this, old messages could not compete with recent ones.
const UNSEEN_SHARE: f32 = 0.2;
/// A quoted phrase is followed until it has been found in this many messages.
const MAX_PHRASE_MATCHES: usize = 5_000;

pub struct Shortlist {
    pub sessions: SessionSet,
    pub statistics: Statistics,
    /// Whether no other session has a match.
    pub is_complete: bool,
}

/// One clause's matches in each of the newest segments.
#[derive(Default)]
struct Matches {
    lists: Vec<Scored>,
    messages: usize,
    /// How many of the first matches were sampled, and in how many sessions those are.
    sampled_messages: usize,
    sampled_sessions: usize,
}

/// A message, after its score so far. The bits of floats that are not negative order as their values do.
type Candidate = (Reverse<u32>, DocAddress);

struct Chooser<'a> {
    index: &'a ScopedIndex<'a>,
    query: &'a Query<'a>,
    scorer: TermScorer,
    /// For each segment, how many sessions in scope it has.
    sessions: Vec<u64>,
    /// For each clause.
    matches: Vec<Matches>,
    is_complete: bool,
}

pub fn choose(index: &ScopedIndex, query: &Query, size: ScopeSize) -> Result<Shortlist> {
    let mut chooser = Chooser {
        index,
        query,
        scorer: TermScorer::new(size),
        sessions: index.segments.iter().map(ScopedSegment::count_sessions).collect(),
        matches: query.clauses.iter().map(|_| Matches::default()).collect(),
        is_complete: true,
    };
    chooser.follow_all()?;
    let frequencies = (0..query.clauses.len()).map(|clause| chooser.frequency(clause)).collect();
    let statistics = Statistics { size, frequencies };
    let weights = statistics.idf_weights(query);
    let mut candidates = chooser.candidates(&weights)?;
    chooser.add_other_words(&mut candidates, &weights)?;
    candidates.sort_unstable();
    let (sessions, has_all) = sessions_of(index, candidates.into_iter().map(|(_, found)| found));
    Ok(Shortlist { sessions, statistics, is_complete: chooser.is_complete && has_all })
}

impl Chooser<'_> {
    fn follow_all(&mut self) -> Result<()> {
        let work = self.index.scope.max_scored;
        let mut clauses = Vec::from_iter(0..self.matches.len());
        for &clause in &clauses {
            self.follow(clause, work / SAMPLE_DIVISOR / clauses.len())?;
        }
        clauses.sort_by_cached_key(|&clause| self.frequency(clause).messages.to_bits());
        let mut left = work;
        for clause in clauses {
            let before = self.matches[clause].messages;
            self.follow(clause, before + left)?;
            left = left.saturating_sub(self.matches[clause].messages - before);
            self.is_complete &= self.matches[clause].lists.len() == self.sessions.len();
        }
        Ok(())
    }

    /// Goes on through whole segments until the clause has this many matches.
    fn follow(&mut self, clause: usize, enough: usize) -> Result<()> {
        let matches = &mut self.matches[clause];
        for scoped in &self.index.segments[matches.lists.len()..] {
            if matches.messages >= enough.max(1) {
                break;
            }
            let list =
                postings::scored_matches(scoped, &self.query.clauses[clause].terms, &self.scorer)?;
            if matches.sampled_messages < SESSIONS_SAMPLE {
                let session = |(doc, _): &(DocId, f32)| scoped.segment.row_of(*doc).name.session;
                let sample = &list[..list.len().min(SESSIONS_SAMPLE)];
                matches.sampled_messages += sample.len();
                matches.sampled_sessions +=
                    sample.chunk_by(|one, next| session(one) == session(next)).count();
            }
            matches.messages += list.len();
            matches.lists.push(list);
        }
        Ok(())
    }

    /// An estimate for the whole scope.
    fn frequency(&self, clause: usize) -> Frequency {
        let Matches { lists, messages, sampled_messages, sampled_sessions } = &self.matches[clause];
        let [seen, all] =
            [&self.sessions[..lists.len()], &self.sessions].map(|some| some.iter().sum::<u64>());
        let messages = *messages as f32 * all as f32 / seen.max(1) as f32;
        Frequency {
            messages,
            sessions: messages * *sampled_sessions as f32 / (*sampled_messages).max(1) as f32,
        }
    }

    /// The clauses that were not followed into this segment.
    fn unseen(&self, segment_ord: u32) -> impl Iterator<Item = usize> {
        (0..self.matches.len())
            .filter(move |&clause| self.matches[clause].lists.len() <= segment_ord as usize)
    }

    fn allowance(&self, segment_ord: u32, weights: &[f32]) -> f32 {
        self.unseen(segment_ord).map(|clause| UNSEEN_SHARE * weights[clause]).sum()
    }

    /// The best messages by the matches that were followed, in no order.
    fn candidates(&mut self, weights: &[f32]) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        let mut weakest = None;
        let mut sums = Vec::new();
        let mut phrase_matches = 0;
        for (segment_ord, scoped) in self.index.numbered_segments() {
            if phrase_matches > MAX_PHRASE_MATCHES {
                self.is_complete = false;
                break;
            }
            sums.resize(sums.len().max(scoped.segment.table.docs.len()), 0.0);
            let lists = self.matches.iter().map(|matches| matches.lists.get(segment_ord as usize));
            for (list, weight) in lists.clone().zip(weights) {
                list.into_iter()
                    .flatten()
                    .for_each(|(doc, score)| sums[*doc as usize] += weight * score);
            }
            let allowance = self.allowance(segment_ord, weights);
            let mut offer = |doc, sum: f32| {
                let score = (sum + allowance).to_bits();
                if Some(score) > weakest {
                    candidates.push((Reverse(score), DocAddress { segment_ord, doc }));
                }
            };
            let required = postings::with_all_phrases(scoped, &self.query.phrases)?;
            for &doc in required.iter().flatten() {
                phrase_matches += 1;
                offer(doc, sums[doc as usize]);
            }
            for &(doc, _) in lists.flatten().flatten() {
                let sum = std::mem::take(&mut sums[doc as usize]);
                if sum > 0.0 && required.is_none() {
                    offer(doc, sum);
                }
            }
            if candidates.len() > MAX_CANDIDATES {
                let (_, &mut (Reverse(score), _), _) =
                    candidates.select_nth_unstable(MAX_CANDIDATES);
                weakest = Some(score);
                candidates.truncate(MAX_CANDIDATES);
                self.is_complete = false;
            }
        }
        Ok(candidates)
    }

    /// Replaces each candidate's allowance by what the single words that were not followed add to it.
    fn add_other_words(&self, candidates: &mut [Candidate], weights: &[f32]) -> Result<()> {
        candidates.sort_unstable_by_key(|(_, address)| *address);
        for own in candidates.chunk_by_mut(|one, next| one.1.segment_ord == next.1.segment_ord) {
            let segment_ord = own[0].1.segment_ord;
            let segment = self.index.segment_of(own[0].1).segment;
            let mut changes = vec![-self.allowance(segment_ord, weights); own.len()];
            for clause in self.unseen(segment_ord) {
                let [term] = &self.query.clauses[clause].terms[..] else { continue };
                let docs = own.iter().map(|(_, address)| address.doc);
                for (at, count) in postings::counts(segment, term, docs)? {
                    changes[at] += weights[clause]
                        * self.scorer.of(&segment.table, own[at].1.doc, count as f32);
                }
            }
            for ((Reverse(score), _), change) in own.iter_mut().zip(changes) {
                *score = (f32::from_bits(*score) + change).abs().to_bits();
            }
        }
        Ok(())
    }
}

/// The sessions of the first of these messages, and whether that is all of them.
fn sessions_of(index: &ScopedIndex, best: impl Iterator<Item = DocAddress>) -> (SessionSet, bool) {
    let mut sessions = SessionSet::default();
    let mut texts = HashSet::new();
    let mut messages = 0;
    let mut has_all = true;
    for address in best {
        let segment = index.segment_of(address).segment;
        let session = segment.row_of(address.doc).name.session;
        let is_new_text = texts.insert(segment.text_hashes.get_val(address.doc));
        if sessions.contains(session) {
            continue;
        }
        let is_full = messages > index.scope.max_scored / MESSAGES_DIVISOR;
        if sessions.len() >= if is_full { MIN_SESSIONS } else { MAX_SESSIONS } {
            return (sessions, false);
        }
        // Copies of one text would fill the list, and then be shown as a single hit.
        has_all &= is_new_text;
        if is_new_text {
            sessions.insert(session);
            messages += segment.rows_of(session).map(|row| row.messages.len()).sum::<usize>();
        }
    }
    (sessions, has_all)
}
