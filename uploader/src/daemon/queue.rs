//! Sources that wait to be shipped. Each is in one lane, and in one pair of hands at a time.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{backoff, lock};
use crate::discover::Found;
use crate::sync::STILL;

const MAX_WAITING: usize = 1000;
const MAX_BACKOFF_SECONDS: u64 = 600;

/// Each lane has a thread, so no backlog stands in a live session's way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Live,
    Backfill,
}

/// How an attempt ended.
pub enum Next {
    Done,
    OnceStill,
    /// The source itself failed.
    BackOff,
    /// The server did.
    Again,
}

struct Waiting {
    found: Found,
    lane: Lane,
    due: Instant,
}

#[derive(Default)]
struct State {
    waiting: HashMap<String, Waiting>,
    taken: HashSet<String>,
    /// The server may have changed, so the backfill lane is to ask where it stands.
    is_in_doubt: bool,
    /// How often each failing source has failed in a row, and when it may be tried again.
    failing: HashMap<String, (u32, Instant)>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    /// A change to a failing source does not shorten its wait.
    pub fn offer(&self, found: Found, lane: Lane) {
        let mut state = lock(&self.state);
        let due = state.failing.get(&found.source.key).map_or_else(Instant::now, |(_, due)| *due);
        state.waiting.insert(found.source.key.clone(), Waiting { found, lane, due });
        self.changed.notify_all();
    }

    pub fn doubt_server(&self) {
        lock(&self.state).is_in_doubt = true;
        self.changed.notify_all();
    }

    pub fn take_doubt(&self) -> bool {
        std::mem::take(&mut lock(&self.state).is_in_doubt)
    }

    /// The files are the real queue, so a long backlog need not all be held here.
    pub fn is_full(&self) -> bool {
        let state = lock(&self.state);
        state.waiting.len().saturating_sub(state.failing.len()) >= MAX_WAITING
    }

    /// Waits up to `timeout` for work, and takes the most recently written first.
    pub fn take(&self, lane: Lane, timeout: Duration) -> Vec<Found> {
        let mut state = lock(&self.state);
        let deadline = Instant::now() + timeout;
        loop {
            let now = Instant::now();
            let free = state
                .waiting
                .values()
                .filter(|it| it.lane == lane && !state.taken.contains(&it.found.source.key));
            let (mut due, later): (Vec<&Waiting>, Vec<&Waiting>) =
                free.partition(|it| it.due <= now);
            if due.is_empty() && now < deadline && !(state.is_in_doubt && lane == Lane::Backfill) {
                let wake = later.iter().map(|it| it.due).fold(deadline, Instant::min);
                if state.waiting.is_empty() {
                    state.waiting.shrink_to_fit();
                }
                state = self
                    .changed
                    .wait_timeout(state, wake - now)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
                continue;
            }
            due.sort_unstable_by_key(|it| Reverse(it.found.snapshot.modified_at));
            let most = if lane == Lane::Live { 16 } else { 64 };
            let keys: Vec<String> =
                due.iter().take(most).map(|it| it.found.source.key.clone()).collect();
            let batch = keys
                .iter()
                .filter_map(|key| state.waiting.remove(key))
                .map(|it| it.found)
                .collect();
            state.taken.extend(keys);
            return batch;
        }
    }

    pub fn give_back(&self, found: Found, lane: Lane, next: Next) {
        let mut state = lock(&self.state);
        let key = found.source.key.clone();
        let now = Instant::now();
        state.taken.remove(&key);
        self.changed.notify_all();
        let failures = state.failing.get(&key).map_or(0, |(failures, _)| *failures);
        let (failures, retry) = match next {
            Next::Done => (0, None),
            Next::OnceStill => (0, Some((Lane::Backfill, now + STILL))),
            Next::BackOff => {
                (failures + 1, Some((lane, now + backoff(failures + 1, MAX_BACKOFF_SECONDS))))
            }
            Next::Again => (failures, Some((lane, now))),
        };
        state.failing.remove(&key);
        if let Some((lane, due)) = retry {
            // A newer offer keeps its place, but not if that would skip a wait for failing.
            let waiting = state.waiting.entry(key.clone()).or_insert(Waiting { found, lane, due });
            if failures > 0 {
                waiting.due = due;
                state.failing.insert(key, (failures, due));
            }
        }
    }
}
