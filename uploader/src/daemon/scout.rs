//! Notices what has changed, and offers it to the lanes.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rookery_protocol::Agent;

use super::queue::Lane;
use super::route::Route;
use super::watch::Watch;
use super::{Shared, Signal, lock, log};
use crate::Result;
use crate::discover::{self, Content, Found};
use crate::gate::rules;
use crate::sync::Ledger;

const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// For files that are being written, since some systems report nothing until a file is closed.
const POLL_EVERY: Duration = Duration::from_millis(300);
const POLL_BEHIND_INOTIFY: Duration = Duration::from_secs(3);
const AFTER_COMMIT: Duration = Duration::from_millis(100);
const UNTIL_SETTLED: Duration = Duration::from_secs(2);
const UNTIL_THERE_IS_ROOM: Duration = Duration::from_secs(3);
const RECENT_FOR: Duration = Duration::from_secs(600);
const MAX_RECENT: usize = 24;
/// More than this at once is a backlog, even in a live session.
const MAX_LIVE_BYTES: u64 = 4 * 1024 * 1024;

pub struct Scout<'a> {
    shared: &'a Shared,
    outboxes: Vec<Outbox<'a>>,
    watch: Watch,
    /// The files written last. A change to one needs no search to be understood.
    recent: HashMap<PathBuf, Found>,
    searches: HashMap<Agent, Search>,
    poll_at: Instant,
    reported: HashSet<String>,
    /// Of the person's rules file.
    rules_fingerprint: Option<String>,
}

/// What one route has been offered. Each is offered everything, and its gate picks.
struct Outbox<'a> {
    route: &'a Route,
    ledger: Ledger,
    /// Each source as it was last dealt with, as hashes of its key and its snapshot.
    seen: HashMap<u64, u64>,
}

/// When one harness's folder is next searched.
struct Search {
    due: Instant,
    /// Searching takes a quarter of the time at most.
    not_before: Instant,
    causes: HashSet<PathBuf>,
}

impl<'a> Scout<'a> {
    pub fn new(shared: &'a Shared) -> Result<Self> {
        let now = Instant::now();
        let search = || Search { due: now, not_before: now, causes: HashSet::new() };
        let outbox = |route: &'a Route| {
            Ok(Outbox { route, ledger: Ledger::open(&route.enrollment)?, seen: HashMap::new() })
        };
        Ok(Self {
            shared,
            outboxes: shared.routes.iter().map(outbox).collect::<Result<_>>()?,
            watch: Watch::new(shared.signals.clone()),
            recent: HashMap::new(),
            searches: discover::agents().into_iter().map(|agent| (agent, search())).collect(),
            poll_at: now,
            reported: HashSet::new(),
            rules_fingerprint: rules_fingerprint(),
        })
    }

    /// False once the daemon is to stop.
    pub fn work_until(&mut self, signals: &Receiver<Signal>, deadline: Instant) -> bool {
        while Instant::now() < deadline {
            if Instant::now() >= self.poll_at {
                self.poll();
            }
            for agent in discover::agents() {
                if self.searches.get(&agent).is_some_and(|search| search.due <= Instant::now()) {
                    self.search(agent);
                }
            }
            let wake = self
                .searches
                .values()
                .map(|search| search.due)
                .fold(deadline.min(self.poll_at), Instant::min);
            let first = signals.recv_timeout(wake.saturating_duration_since(Instant::now())).ok();
            for signal in first.into_iter().chain(signals.try_iter().take(1000)) {
                match signal {
                    Signal::Stop => return false,
                    Signal::Changed(agent, path) => self.notice(agent, path),
                    Signal::Flush { agent, transcript: Some(path), thorough: false } => {
                        self.notice(agent, path)
                    }
                    Signal::Flush { agent, .. } => self.search_soon(agent),
                    Signal::Recheck => {
                        self.outboxes.iter_mut().for_each(|outbox| outbox.seen.clear());
                        discover::agents().into_iter().for_each(|agent| self.search_soon(agent));
                    }
                }
            }
        }
        true
    }

    fn notice(&mut self, agent: Agent, path: PathBuf) {
        if self.recent.contains_key(&path) {
            self.look_again(&path);
        } else {
            self.search_soon(agent);
            self.searches.entry(agent).and_modify(|search| _ = search.causes.insert(path));
        }
    }

    fn search_soon(&mut self, agent: Agent) {
        self.searches
            .entry(agent)
            .and_modify(|search| search.due = search.due.min(search.not_before));
    }

    fn poll(&mut self) {
        // What a removed rule withheld or withdrew may now go.
        let rules = rules_fingerprint();
        if std::mem::replace(&mut self.rules_fingerprint, rules) != self.rules_fingerprint {
            self.outboxes.iter().for_each(|outbox| outbox.route.queue.doubt_server());
            let _ = self.shared.signals.send(Signal::Recheck);
        }
        self.watch.catch_up().into_iter().for_each(|agent| self.search_soon(agent));
        let unwatched = self.watch.failure();
        if unwatched.is_some() {
            let soon = Instant::now() + SWEEP_EVERY / 12;
            self.searches.values_mut().for_each(|search| search.due = search.due.min(soon));
        }
        // A harness whose folder does not exist yet sends no event, but its first hook does.
        let is_told = cfg!(target_os = "linux") && unwatched.is_none();
        lock(&self.shared.status).unwatched = unwatched;
        self.recent.retain(|_, found| is_recent(found));
        self.recent
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|path| self.look_again(path));
        self.poll_at = Instant::now() + if is_told { POLL_BEHIND_INOTIFY } else { POLL_EVERY };
    }

    fn look_again(&mut self, path: &Path) {
        let Some(found) = self.recent.get_mut(path) else { return };
        match found.content.snapshot() {
            Ok(now) if now == found.snapshot => {}
            Ok(now) => {
                found.snapshot = now;
                self.outboxes.iter_mut().for_each(|outbox| outbox.offer(found, true));
            }
            Err(_) => drop(self.recent.remove(path)),
        }
    }

    fn search(&mut self, agent: Agent) {
        let started = Instant::now();
        self.watch.catch_up().into_iter().for_each(|agent| self.search_soon(agent));
        let discovery = discover::of(&[agent]).unwrap_or_default();
        for problem in discovery.problems {
            if self.reported.insert(problem.detail.clone()) {
                log(&problem.detail);
            }
        }
        let mut causes =
            self.searches.remove(&agent).map(|search| search.causes).unwrap_or_default();
        // A store's commit shows only just after its last file event.
        let is_store = |found: &Found| matches!(found.content, Content::Rows(_));
        let mut again = match agent == Agent::Opencode && !causes.is_empty() {
            true => AFTER_COMMIT,
            false if discovery.found.iter().any(|it| is_store(it) && !it.snapshot.is_settled) => {
                UNTIL_SETTLED
            }
            false => SWEEP_EVERY,
        };
        self.recent.retain(|_, found| found.source.agent != agent);
        for (found, rank) in discovery.found.iter().zip(0..) {
            let is_live = rank < MAX_RECENT && is_recent(found);
            if let (true, Content::File(path)) = (is_live, &found.content) {
                self.recent.insert(path.clone(), found.clone());
            }
            let was_noticed = !causes.is_empty() && causes.remove(found.content.path());
            for outbox in self.outboxes.iter_mut().filter(|it| !it.route.is_revoked()) {
                if !is_live && !was_noticed && outbox.route.queue.is_full() {
                    again = again.min(UNTIL_THERE_IS_ROOM);
                } else {
                    outbox.offer(found, is_live || was_noticed);
                }
            }
        }
        let now = Instant::now();
        let rest = ((now - started) * 3).clamp(Duration::from_millis(20), Duration::from_secs(5));
        self.searches.insert(
            agent,
            Search { due: now + again.max(rest), not_before: now + rest, causes: HashSet::new() },
        );
    }
}

impl Outbox<'_> {
    fn offer(&mut self, found: &Found, is_live: bool) {
        let Found { source, snapshot, .. } = found;
        let state = self.seen.hasher().hash_one((&snapshot.fingerprint, snapshot.is_settled));
        if self.seen.insert(self.seen.hasher().hash_one(&source.key), state) == Some(state)
            || self.ledger.is_current(found)
        {
            return;
        }
        let shipped = self.ledger.position(&source.key).map_or(0, |position| position.length);
        let is_small = snapshot.size.saturating_sub(shipped) <= MAX_LIVE_BYTES;
        self.route
            .queue
            .offer(found.clone(), if is_live && is_small { Lane::Live } else { Lane::Backfill });
    }
}

fn rules_fingerprint() -> Option<String> {
    Some(Content::File(rules::path().ok()?).snapshot().ok()?.fingerprint)
}

fn is_recent(found: &Found) -> bool {
    found.snapshot.modified_at.duration_until(Timestamp::now()).unsigned_abs() < RECENT_FOR
}
