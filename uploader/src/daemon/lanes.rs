//! The threads that ship.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::queue::{Lane, Next};
use super::{Shared, Signal, backoff, end_if_revoked, lock, log};
use crate::Result;
use crate::discover::Found;
use crate::sync::{Fate, Syncer};
use rookery_protocol::{Code, Problem};

/// A restored server shows that it lacks something only when it is asked.
const ASK_SERVER_EVERY: Duration = Duration::from_secs(3600);
const LONGEST_OUTAGE_WAIT_SECONDS: u64 = 15;
const MOST_FAILING_SHOWN: usize = 20;

pub fn run(lane: Lane, mut syncer: Syncer, shared: &Shared) {
    let (mut failures, mut ask_at) = (0, Instant::now());
    loop {
        syncer.wait_as_asked();
        // Either lane asks after an outage; otherwise the live one has better things to do.
        let must_ask = failures > 0 || (lane == Lane::Backfill && Instant::now() >= ask_at);
        let outcome = if must_ask {
            ask_at = Instant::now() + ASK_SERVER_EVERY;
            // The outage is over only once what it held up has gone through.
            ask_server(&mut syncer, shared)
                .and_then(|()| ship_next(lane, &mut syncer, shared, Duration::ZERO))
        } else {
            ship_next(lane, &mut syncer, shared, ASK_SERVER_EVERY)
        };
        failures = if outcome.is_err() { failures + 1 } else { 0 };
        report(lane, outcome, shared);
        if failures > 0 {
            std::thread::sleep(backoff(failures, LONGEST_OUTAGE_WAIT_SECONDS));
        }
    }
}

fn report(lane: Lane, outcome: Result<()>, shared: &Shared) {
    let mut stalls = lock(&shared.stalls);
    stalls[lane as usize] = outcome
        .err()
        .inspect(|problem| end_if_revoked(problem, shared))
        .map(|problem| problem.detail);
    let stalled = stalls.iter().flatten().next().cloned();
    if std::mem::replace(&mut lock(&shared.status).stalled, stalled.clone()) != stalled {
        log(stalled.as_deref().unwrap_or("shipping again"));
    }
}

fn ask_server(syncer: &mut Syncer, shared: &Shared) -> Result<()> {
    if syncer.ask_server()? {
        let _ = shared.signals.send(Signal::Recheck);
    }
    Ok(())
}

fn ship_next(lane: Lane, syncer: &mut Syncer, shared: &Shared, patience: Duration) -> Result<()> {
    let batch = shared.queue.take(lane, patience);
    if batch.is_empty() {
        return Ok(());
    }
    // The other lane may have been told to wait meanwhile.
    syncer.wait_as_asked();
    let fates = match ship_or_isolate(syncer, &batch, shared) {
        Ok(fates) => fates,
        Err(problem) => {
            batch.into_iter().for_each(|found| shared.queue.give_back(found, lane, Next::Again));
            return Err(problem);
        }
    };
    for (found, fate) in batch.into_iter().zip(fates) {
        let failing = &mut lock(&shared.status).failing;
        let was_failing = failing.remove(&found.source.key).is_some();
        let next = match fate {
            Fate::Shipped { is_done: true, .. } | Fate::Withheld => Next::Done,
            Fate::Shipped { is_done: false, .. } => Next::OnceStill,
            Fate::Failed(problem) => {
                if failing.len() < MOST_FAILING_SHOWN {
                    if !was_failing {
                        log(&problem.detail);
                    }
                    failing.insert(found.source.key.clone(), problem.detail);
                }
                Next::BackOff
            }
        };
        shared.queue.give_back(found, lane, next);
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
