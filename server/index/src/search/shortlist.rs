//! Chooses the sessions that are worth scoring in a large scope, with a bounded amount of work.
//!
//! Each of the query's words is followed from the newest segment back, until it has used up its share
//! of the work. So a rare word is found everywhere, and a common one only in recent sessions. Only
//! matches in scope count against a share, so no hidden text can change what is chosen.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::clauses::{Clause, Query};
use super::postings;
use super::scoring::{self, Frequency, Scored, Statistics, TermScorer};
use super::stats::ScopeSize;
use crate::SessionSet;
use crate::error::Result;
use crate::scoped::{DocAddress, ScopedIndex, ScopedSegment};

const MAX_SESSIONS: u64 = 200;
const MIN_SESSIONS: u64 = 20;
/// The shortlist may hold this part of the messages that one query may score.
const MESSAGES_DIVISOR: usize = 4;
/// The sessions are taken from this many of the best messages.
const MAX_CANDIDATES: usize = 2_000;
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
struct Matches {
    lists: Vec<Scored>,
    frequency: Frequency,
}

pub fn choose(index: &ScopedIndex, query: &Query, size: ScopeSize) -> Result<Shortlist> {
    let scorer = TermScorer::new(size);
    let share = index.scope.max_scored / query.clauses.len().max(1);
    let sessions = Vec::from_iter(index.segments.iter().map(ScopedSegment::count_sessions));
    let follow = |clause| follow(index, clause, &scorer, share, &sessions);
    let mut clauses = query.clauses.iter().map(follow).collect::<Result<Vec<_>>>()?;
    let frequencies = clauses.iter().map(|matches| matches.frequency).collect();
    let statistics = Statistics { size, frequencies };
    let weights = statistics.idf_weights(query);
    let mut is_complete = clauses.iter().all(|matches| matches.lists.len() == sessions.len());

    let mut candidates = Vec::new();
    let mut phrase_matches = 0;
    for (segment_ord, scoped) in index.numbered_segments() {
        if phrase_matches > MAX_PHRASE_MATCHES {
            is_complete = false;
            break;
        }
        let mut unseen = 0.0;
        let mut lists = Vec::new();
        for (matches, weight) in clauses.iter_mut().zip(&weights) {
            let list = matches.lists.get_mut(segment_ord as usize).map(std::mem::take);
            unseen += if list.is_none() { UNSEEN_SHARE * weight } else { 0.0 };
            lists.push(list.unwrap_or_default());
        }
        let mut scored = scoring::sum(&lists, &weights);
        if let Some(required) = postings::with_all_phrases(scoped, &query.phrases)? {
            phrase_matches += required.len();
            let score = |doc| scored.binary_search_by_key(&doc, |entry| entry.0);
            let score = |doc| score(doc).map_or(0.0, |at| scored[at].1);
            scored = required.into_iter().map(|doc| (doc, score(doc))).collect();
        }
        // The bits of floats that are not negative order as their values do.
        candidates.extend(scored.into_iter().map(|(doc, score)| {
            (Reverse((score + unseen).to_bits()), DocAddress { segment_ord, doc })
        }));
    }
    if candidates.len() > MAX_CANDIDATES {
        candidates.select_nth_unstable(MAX_CANDIDATES);
        candidates.truncate(MAX_CANDIDATES);
        is_complete = false;
    }
    candidates.sort_unstable();
    let (sessions, has_all) = sessions_of(index, candidates.into_iter().map(|(_, found)| found));
    Ok(Shortlist { sessions, statistics, is_complete: is_complete && has_all })
}

/// `sessions` says how many sessions in scope each segment has.
fn follow(
    index: &ScopedIndex,
    clause: &Clause,
    scorer: &TermScorer,
    share: usize,
    sessions: &[u64],
) -> Result<Matches> {
    let mut lists = Vec::new();
    let (mut messages, mut runs) = (0, 0);
    for scoped in &index.segments {
        if messages > share {
            break;
        }
        let mut list = Scored::new();
        let mut last_run = usize::MAX;
        postings::for_each_match(scoped, &clause.terms, |doc, run, count| {
            runs += usize::from(std::mem::replace(&mut last_run, run) != run);
            list.push((doc, scorer.of(&scoped.segment.table, doc, count as f32)));
        })?;
        messages += list.len();
        lists.push(list);
    }
    let [seen, all] = [&sessions[..lists.len()], sessions].map(|some| some.iter().sum::<u64>());
    let scaled = |count: usize| count as f32 * all as f32 / seen.max(1) as f32;
    Ok(Matches {
        lists,
        frequency: Frequency { messages: scaled(messages), sessions: scaled(runs) },
    })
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
