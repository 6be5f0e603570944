//! The sources that wait to be shipped. Each has one priority, and only one worker has it at a
//! time.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{backoff, lock};
use crate::discover::LocalSource;
use crate::sync::QUIET_PERIOD;

const MAX_WAITING: usize = 1000;
const MAX_BACKOFF_SECONDS: u64 = 600;

/// Each priority has its own worker, so that a backlog never delays a live session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Live,
    Backfill,
}

/// When a source should be tried again.
pub enum Retry {
    Never,
    WhenQuiet,
    /// The source itself failed, so each wait is longer than the last.
    BackOff,
    /// The server failed, and the source is not to blame.
    Immediately,
}

struct QueuedSource {
    found: LocalSource,
    priority: Priority,
    due: Instant,
}

#[derive(Default)]
struct QueueState {
    waiting: HashMap<String, QueuedSource>,
    taken: HashSet<String>,
    /// The server may have changed, so the backfill worker should ask it for each source's
    /// position.
    needs_reconcile: bool,
    /// How often each failing source has failed in a row, and when it may be tried again.
    failing: HashMap<String, (u32, Instant)>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
}

impl Queue {
    /// A change to a failing source does not shorten its wait.
    pub fn offer(&self, found: LocalSource, priority: Priority) {
        let mut state = lock(&self.state);
        let due = state.failing.get(&found.source.key).map_or_else(Instant::now, |(_, due)| *due);
        state.waiting.insert(found.source.key.clone(), QueuedSource { found, priority, due });
        self.changed.notify_all();
    }

    pub fn request_reconcile(&self) {
        lock(&self.state).needs_reconcile = true;
        self.changed.notify_all();
    }

    pub fn take_reconcile_request(&self) -> bool {
        std::mem::take(&mut lock(&self.state).needs_reconcile)
    }

    /// The files are the real queue, so a long backlog need not all be held here.
    pub fn is_full(&self) -> bool {
        let state = lock(&self.state);
        state.waiting.len().saturating_sub(state.failing.len()) >= MAX_WAITING
    }

    /// Waits up to `timeout` for work, and takes the most recently written first.
    pub fn take(&self, priority: Priority, timeout: Duration) -> Vec<LocalSource> {
        let mut state = lock(&self.state);
        let deadline = Instant::now() + timeout;
        loop {
            let now = Instant::now();
            let free = state.waiting.values().filter(|entry| {
                entry.priority == priority && !state.taken.contains(&entry.found.source.key)
            });
            let (mut due, later): (Vec<&QueuedSource>, Vec<&QueuedSource>) =
                free.partition(|entry| entry.due <= now);
            if due.is_empty()
                && now < deadline
                && !(state.needs_reconcile && priority == Priority::Backfill)
            {
                let wake = later.iter().map(|entry| entry.due).fold(deadline, Instant::min);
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
            due.sort_unstable_by_key(|entry| Reverse(entry.found.snapshot.modified_at));
            let batch_size = if priority == Priority::Live { 16 } else { 64 };
            let keys: Vec<String> =
                due.iter().take(batch_size).map(|entry| entry.found.source.key.clone()).collect();
            let batch = keys
                .iter()
                .filter_map(|key| state.waiting.remove(key))
                .map(|entry| entry.found)
                .collect();
            state.taken.extend(keys);
            return batch;
        }
    }

    pub fn finish(&self, found: LocalSource, priority: Priority, next: Retry) {
        let mut state = lock(&self.state);
        let key = found.source.key.clone();
        let now = Instant::now();
        state.taken.remove(&key);
        self.changed.notify_all();
        let failures = state.failing.get(&key).map_or(0, |(failures, _)| *failures);
        let (failures, retry) = match next {
            Retry::Never => (0, None),
            Retry::WhenQuiet => (0, Some((Priority::Backfill, now + QUIET_PERIOD))),
            Retry::BackOff => {
                (failures + 1, Some((priority, now + backoff(failures + 1, MAX_BACKOFF_SECONDS))))
            }
            Retry::Immediately => (failures, Some((priority, now))),
        };
        state.failing.remove(&key);
        if let Some((priority, due)) = retry {
            // If the source was offered again meanwhile, that entry stays, but a failing source
            // still has to wait.
            let waiting =
                state.waiting.entry(key.clone()).or_insert(QueuedSource { found, priority, due });
            if failures > 0 {
                waiting.due = due;
                state.failing.insert(key, (failures, due));
            }
        }
    }
}
