//! The threads that take sources from the queue and ship them.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use rookery_protocol::{Code, Problem, ServerScope};

use super::destination::Destination;
use super::queue::{Priority, Retry};
use super::{DaemonEvent, DaemonState, backoff, lock, log};
use crate::discover::LocalSource;
use crate::error::Result;
use crate::gate::org_policy;
use crate::sync::{SourceOutcome, Syncer};

/// How often positions are checked with the server. A failed poll or a new epoch also causes a
/// check, because either may mean a restore or a move.
const RECONCILE_INTERVAL: Duration = Duration::from_secs(3600);
const MAX_OUTAGE_WAIT_SECONDS: u64 = 15;
const MAX_FAILING_SHOWN: usize = 20;

struct UploadWorker<'a> {
    priority: Priority,
    syncer: Syncer,
    destination: &'a Destination,
    shared: &'a DaemonState,
}

pub fn run(priority: Priority, syncer: Syncer, destination: &Destination, shared: &DaemonState) {
    if destination.enrollment.scope == ServerScope::Local {
        org_policy::refresh(org_policy::TIMEOUT);
    }
    let mut worker = UploadWorker { priority, syncer, destination, shared };
    let mut failures = 0;
    let mut ask_at = Instant::now();
    while !destination.is_revoked() {
        worker.syncer.wait_out_rate_limit();
        // After an outage both workers check positions. Otherwise only the backfill worker does, so
        // that live sessions are not delayed.
        let must_ask = failures > 0
            || (priority == Priority::Backfill
                && (destination.queue.take_reconcile_request() || Instant::now() >= ask_at));
        let outcome = if must_ask {
            ask_at = Instant::now() + RECONCILE_INTERVAL;
            // The outage counts as over only once the delayed sources have been shipped.
            reconcile_with_server(&mut worker.syncer, shared)
                .and_then(|()| worker.next(Duration::ZERO))
        } else {
            worker.next(RECONCILE_INTERVAL)
        };
        failures = if outcome.is_err() { failures + 1 } else { 0 };
        worker.report(outcome);
        if failures > 0 {
            std::thread::sleep(backoff(failures, MAX_OUTAGE_WAIT_SECONDS));
        }
    }
}

impl UploadWorker<'_> {
    fn report(&self, outcome: Result<()>) {
        let mut stalls = lock(&self.destination.stalls);
        let scope = self.destination.enrollment.scope;
        stalls[self.priority as usize] = outcome
            .err()
            .inspect(|problem| self.destination.end_if_revoked(problem, self.shared))
            .map(|problem| problem.detail);
        let stalled = stalls.iter().flatten().next().cloned();
        if !self.destination.is_revoked()
            && std::mem::replace(lock(&self.shared.status).stalled_in(scope), stalled.clone())
                != stalled
        {
            let server = &self.destination.enrollment.url;
            log(&format!("{server}: {}", stalled.as_deref().unwrap_or("shipping again")));
        }
    }

    fn next(&mut self, timeout: Duration) -> Result<()> {
        let priority = self.priority;
        let queue = &self.destination.queue;
        let batch = queue.take(priority, timeout);
        if batch.is_empty() {
            return Ok(());
        }
        // The server may have asked the other worker for a pause meanwhile.
        self.syncer.wait_out_rate_limit();
        let outcomes = ship_or_isolate(&mut self.syncer, &batch, self.shared);
        self.syncer.gate.release_memory();
        let outcomes = match outcomes {
            Ok(outcomes) => outcomes,
            Err(problem) => {
                batch
                    .into_iter()
                    .for_each(|found| queue.finish(found, priority, Retry::Immediately));
                return Err(problem);
            }
        };
        let mut has_turned = false;
        for (found, outcome) in batch.into_iter().zip(outcomes) {
            has_turned |= self.destination.has_turned_local(&found, &outcome);
            let next = self.record_outcome(&found, outcome);
            queue.finish(found, priority, next);
        }
        // A session has become `local`, so its subagents and side files are too, although they have
        // not changed.
        if has_turned {
            let _ = self.shared.daemon_events.send(DaemonEvent::Recheck);
        }
        Ok(())
    }

    fn record_outcome(&self, found: &LocalSource, outcome: SourceOutcome) -> Retry {
        let failing = &mut lock(&self.shared.status).failing;
        let key = format!("{}:{}", self.destination.enrollment.scope, found.source.key);
        let was_failing = failing.remove(&key).is_some();
        match outcome {
            SourceOutcome::Shipped { is_done: true, .. } | SourceOutcome::Withheld(_) => {
                Retry::Never
            }
            SourceOutcome::Shipped { is_done: false, .. } => Retry::WhenQuiet,
            SourceOutcome::Failed(problem) => {
                if failing.len() < MAX_FAILING_SHOWN {
                    if !was_failing {
                        log(&problem.detail);
                    }
                    failing.insert(key, problem.detail);
                }
                Retry::BackOff
            }
        }
    }
}

fn reconcile_with_server(syncer: &mut Syncer, shared: &DaemonState) -> Result<()> {
    if syncer.reconcile_with_server()? {
        let _ = shared.daemon_events.send(DaemonEvent::Recheck);
    }
    Ok(())
}

/// If a request fails although the server is healthy, one source may be to blame, for example by
/// being too large for a proxy. Each source is then sent by itself.
fn ship_or_isolate(
    syncer: &mut Syncer,
    batch: &[LocalSource],
    shared: &DaemonState,
) -> Result<Vec<SourceOutcome>> {
    let hidden = ProgressBar::hidden();
    let is_outage = |syncer: &mut Syncer, problem: &Problem| {
        problem.code == Code::Unavailable
            || syncer.is_rate_limited()
            || reconcile_with_server(syncer, shared).is_err()
    };
    match syncer.ship(&batch.iter().collect::<Vec<_>>(), &hidden) {
        Err(problem) if !is_outage(syncer, &problem) => {}
        outcome => return outcome,
    }
    let mut outcomes = Vec::new();
    for found in batch {
        match syncer.ship(&[found], &hidden) {
            Ok(outcome) => outcomes.extend(outcome),
            Err(problem) if is_outage(syncer, &problem) => return Err(problem),
            Err(problem) => {
                let detail = format!("{}: {}", found.content.path().display(), problem.detail);
                outcomes.push(SourceOutcome::Failed(Problem { detail, ..problem }));
            }
        }
    }
    Ok(outcomes)
}
