//! The threads that ship.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::queue::{Lane, Next};
use super::{Shared, Signal, backoff, lock, log};
use crate::Result;
use crate::sync::{Fate, Syncer};

/// A restored server shows that it lacks something only when it is asked.
const ASK_SERVER_EVERY: Duration = Duration::from_secs(3600);
const LONGEST_OUTAGE_WAIT_SECONDS: u64 = 15;

pub fn run(lane: Lane, mut syncer: Syncer, shared: &Shared) {
    let (mut failures, mut ask_at) = (0, Instant::now());
    loop {
        syncer.wait_as_asked();
        // Either lane asks after an outage; otherwise the live one has better things to do.
        let must_ask = failures > 0 || (lane == Lane::Backfill && Instant::now() >= ask_at);
        let outcome = if must_ask {
            ask_at = Instant::now() + ASK_SERVER_EVERY;
            syncer.ask_server().map(|()| drop(shared.signals.send(Signal::Recheck)))
        } else {
            ship_next(lane, &mut syncer, shared)
        };
        let stalled = outcome.err().map(|problem| problem.detail);
        failures = if stalled.is_some() { failures + 1 } else { 0 };
        if std::mem::replace(&mut lock(&shared.status).stalled, stalled.clone()) != stalled {
            log(stalled.as_deref().unwrap_or("shipping again"));
        }
        if failures > 0 {
            std::thread::sleep(backoff(failures, LONGEST_OUTAGE_WAIT_SECONDS));
        }
    }
}

fn ship_next(lane: Lane, syncer: &mut Syncer, shared: &Shared) -> Result<()> {
    let batch = shared.queue.take(lane, ASK_SERVER_EVERY);
    // The other lane may have been told to wait meanwhile.
    syncer.wait_as_asked();
    let fates = match syncer.ship(&batch.iter().collect::<Vec<_>>(), &ProgressBar::hidden()) {
        Ok(fates) => fates,
        Err(problem) => {
            batch
                .into_iter()
                .for_each(|found| _ = shared.queue.give_back(found, lane, Next::Again));
            return Err(problem);
        }
    };
    for (found, fate) in batch.into_iter().zip(fates) {
        let next = match fate {
            Fate::Shipped { is_done: true, .. } | Fate::Withheld => Next::Done,
            Fate::Shipped { is_done: false, .. } => Next::OnceStill,
            Fate::Failed(_) => Next::BackOff,
        };
        if let (1, Fate::Failed(problem)) = (shared.queue.give_back(found, lane, next), fate) {
            log(&problem.detail);
        }
    }
    Ok(())
}
