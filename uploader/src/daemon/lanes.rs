//! The threads that ship.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::queue::{Lane, Next};
use super::route::Route;
use super::{Shared, Signal, backoff, lock, log};
use crate::Result;
use crate::discover::Found;
use crate::gate::org_policy;
use crate::sync::{Fate, Syncer};
use rookery_protocol::{Code, Problem, ServerScope};

/// Also when a poll has failed, or has shown a new epoch: either may mean a restore or a move.
const ASK_SERVER_EVERY: Duration = Duration::from_secs(3600);
const MAX_OUTAGE_WAIT_SECONDS: u64 = 15;
const MAX_FAILING_SHOWN: usize = 20;

struct Shipping<'a> {
    lane: Lane,
    syncer: Syncer,
    route: &'a Route,
    shared: &'a Shared,
}

pub fn run(lane: Lane, syncer: Syncer, route: &Route, shared: &Shared) {
    if route.enrollment.scope == ServerScope::Local {
        org_policy::catch_up(org_policy::TIMEOUT);
    }
    let mut shipping = Shipping { lane, syncer, route, shared };
    let mut failures = 0;
    let mut ask_at = Instant::now();
    while !route.is_revoked() {
        shipping.syncer.wait_as_asked();
        // Either lane asks after an outage; otherwise the live one has better things to do.
        let must_ask = failures > 0
            || (lane == Lane::Backfill && (route.queue.take_doubt() || Instant::now() >= ask_at));
        let outcome = if must_ask {
            ask_at = Instant::now() + ASK_SERVER_EVERY;
            // The outage is over only once what it held up has gone through.
            ask_server(&mut shipping.syncer, shared).and_then(|()| shipping.next(Duration::ZERO))
        } else {
            shipping.next(ASK_SERVER_EVERY)
        };
        failures = if outcome.is_err() { failures + 1 } else { 0 };
        shipping.report(outcome);
        if failures > 0 {
            std::thread::sleep(backoff(failures, MAX_OUTAGE_WAIT_SECONDS));
        }
    }
}

impl Shipping<'_> {
    fn report(&self, outcome: Result<()>) {
        let mut stalls = lock(&self.route.stalls);
        let scope = self.route.enrollment.scope;
        stalls[self.lane as usize] = outcome
            .err()
            .inspect(|problem| self.route.end_if_revoked(problem, self.shared))
            .map(|problem| problem.detail);
        let stalled = stalls.iter().flatten().next().cloned();
        if !self.route.is_revoked()
            && std::mem::replace(lock(&self.shared.status).stalled_in(scope), stalled.clone())
                != stalled
        {
            log(&format!("{scope} scope: {}", stalled.as_deref().unwrap_or("shipping again")));
        }
    }

    fn next(&mut self, timeout: Duration) -> Result<()> {
        let lane = self.lane;
        let queue = &self.route.queue;
        let batch = queue.take(lane, timeout);
        if batch.is_empty() {
            return Ok(());
        }
        // The other lane may have been told to wait meanwhile.
        self.syncer.wait_as_asked();
        let fates = match ship_or_isolate(&mut self.syncer, &batch, self.shared) {
            Ok(fates) => fates,
            Err(problem) => {
                batch.into_iter().for_each(|found| queue.give_back(found, lane, Next::Again));
                return Err(problem);
            }
        };
        let mut has_turned = false;
        for (found, fate) in batch.into_iter().zip(fates) {
            has_turned |= self.route.has_turned_local(&found, &fate);
            let next = self.note(&found, fate);
            queue.give_back(found, lane, next);
        }
        // Its subagents and side files have turned with it, though they have not changed.
        if has_turned {
            let _ = self.shared.signals.send(Signal::Recheck);
        }
        Ok(())
    }

    fn note(&self, found: &Found, fate: Fate) -> Next {
        let failing = &mut lock(&self.shared.status).failing;
        let key = format!("{}:{}", self.route.enrollment.scope, found.source.key);
        let was_failing = failing.remove(&key).is_some();
        match fate {
            Fate::Shipped { is_done: true, .. } | Fate::Withheld(_) => Next::Done,
            Fate::Shipped { is_done: false, .. } => Next::OnceStill,
            Fate::Failed(problem) => {
                if failing.len() < MAX_FAILING_SHOWN {
                    if !was_failing {
                        log(&problem.detail);
                    }
                    failing.insert(key, problem.detail);
                }
                Next::BackOff
            }
        }
    }
}

fn ask_server(syncer: &mut Syncer, shared: &Shared) -> Result<()> {
    if syncer.ask_server()? {
        let _ = shared.signals.send(Signal::Recheck);
    }
    Ok(())
}

/// If a request fails although the server is well, one source may be to blame, as when it is too
/// large for a proxy. Then each goes alone.
fn ship_or_isolate(syncer: &mut Syncer, batch: &[Found], shared: &Shared) -> Result<Vec<Fate>> {
    let hidden = ProgressBar::hidden();
    let is_outage = |syncer: &mut Syncer, problem: &Problem| {
        problem.code == Code::Unavailable
            || syncer.is_asked_to_wait()
            || ask_server(syncer, shared).is_err()
    };
    match syncer.ship(&batch.iter().collect::<Vec<_>>(), &hidden) {
        Err(problem) if !is_outage(syncer, &problem) => {}
        outcome => return outcome,
    }
    let mut fates = Vec::new();
    for found in batch {
        match syncer.ship(&[found], &hidden) {
            Ok(fate) => fates.extend(fate),
            Err(problem) if is_outage(syncer, &problem) => return Err(problem),
            Err(problem) => {
                let detail = format!("{}: {}", found.content.path().display(), problem.detail);
                fates.push(Fate::Failed(Problem { detail, ..problem }));
            }
        }
    }
    Ok(fates)
}
