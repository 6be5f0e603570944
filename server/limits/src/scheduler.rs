//! What one organization may take of a server: queries at once, and cores.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_common::sync::lock;
use rookery_index::Cores;
use rookery_protocol::Code;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use crate::priority::Priority;
use crate::threads::{LOWEST, stand_back};

/// A query that runs for longer gives up its turn, so that scans cannot hold up everyone else.
const TURN: Duration = Duration::from_millis(150);
/// For this long after a query, an organization has half the cores kept from each of the others.
const ACTIVE_FOR: Duration = Duration::from_secs(600);
/// And for this long, the others' backfills are held to half the cores.
const SEARCHING_FOR: Duration = Duration::from_secs(5);
/// A step of a backfill waits no longer for the one before, which may be a giant file or an outage.
const STEP_TIMEOUT: Duration = Duration::from_millis(500);
/// The server takes as many queries as this many organizations may send.
const FULL_ORGS: usize = 4;
const MAX_HELPERS: usize = 3;

pub struct Scheduler {
    cores: usize,
    queries_per_org: usize,
    queries: Arc<Semaphore>,
    orgs: Mutex<HashMap<OrgId, Share>>,
    /// The last two organizations to query, the later first.
    active: Mutex<[Option<(OrgId, Instant)>; 2]>,
}

#[derive(Clone)]
struct Share {
    queries: Arc<Semaphore>,
    /// In order of arrival. Were all to run at once, the dear ones would take many times as long
    /// as the cheap ones, and all their memory would be held together.
    turns: Arc<Semaphore>,
    /// For the queries that keep their priority while other organizations are active.
    leads: Arc<Semaphore>,
    backfill_steps: Arc<Semaphore>,
}

/// Held for as long as what it stands for is in use.
type Permits = [OwnedSemaphorePermit; 2];

/// An admitted query.
pub struct QuerySlot {
    share: Share,
    held: Permits,
    pub cores: Cores,
}

impl Scheduler {
    pub fn new(cores: usize, queries_per_org: usize) -> Self {
        Self {
            cores,
            queries_per_org,
            queries: permits(FULL_ORGS * queries_per_org),
            orgs: Mutex::default(),
            active: Mutex::default(),
        }
    }

    fn of(&self, org: OrgId) -> Share {
        let new = || Share {
            queries: permits(self.queries_per_org),
            turns: permits(2 * self.cores),
            leads: permits((self.cores / 2 / (1 + MAX_HELPERS)).max(1)),
            backfill_steps: permits((self.cores / 2).max(1)),
        };
        lock(&self.orgs).entry(org).or_insert_with(new).clone()
    }

    pub fn admit_query(&self, org: OrgId) -> Result<QuerySlot> {
        let share = self.of(org);
        let own = share.queries.clone().try_acquire_owned().map_err(|_| {
            let detail =
                format!("your organization has its {} queries under way", self.queries_per_org);
            Code::Overloaded.because(detail, "try again shortly")
        })?;
        let any = self.queries.clone().try_acquire_owned().map_err(|_| busy("queries"))?;
        let are_contended = self.note_activity(org);
        let spare = if are_contended { self.cores / 2 } else { self.cores };
        let helpers = spare.saturating_sub(1).min(MAX_HELPERS);
        Ok(QuerySlot { share, held: [own, any], cores: Cores { helpers, are_contended } })
    }

    /// Whether another organization is active too.
    fn note_activity(&self, org: OrgId) -> bool {
        let mut active = lock(&self.active);
        let other = active.iter().flatten().find(|(other, _)| *other != org).copied();
        *active = [Some((org, Instant::now())), other];
        other.is_some_and(|(_, at)| at.elapsed() < ACTIVE_FOR)
    }

    /// Held for one step of a backfill. A low priority is not enough, since PostgreSQL does much
    /// of the work at its own.
    pub async fn pace(&self, org: OrgId, priority: Priority) -> Option<OwnedSemaphorePermit> {
        if priority == Priority::Live {
            return None;
        }
        let active = *lock(&self.active);
        active
            .iter()
            .flatten()
            .find(|(other, at)| *other != org && at.elapsed() < SEARCHING_FOR)?;
        timeout(STEP_TIMEOUT, self.of(org).backfill_steps.acquire_owned()).await.ok()?.ok()
    }
}

impl QuerySlot {
    /// Its place is kept until the work ends, even if the caller has gone.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let turn = self.share.turns.acquire().await.map_err(Error::internal)?;
        let lead = self.share.leads.clone().try_acquire_owned().ok();
        let stands_back = self.cores.are_contended && lead.is_none();
        let held = (self.held, lead);
        let (done, mut outcome) = oneshot::channel();
        let task = move || {
            let value = work();
            drop(held);
            let _ = done.send(value);
        };
        if stands_back {
            in_own_thread(task)?;
        } else {
            tokio::task::spawn_blocking(task);
        }
        let panicked = |_| Error::internal("a query panicked");
        if let Ok(value) = timeout(TURN, &mut outcome).await {
            return value.map_err(panicked);
        }
        drop(turn);
        outcome.await.map_err(panicked)
    }
}

/// A thread cannot regain its priority, so it serves this task alone.
fn in_own_thread(task: impl FnOnce() + Send + 'static) -> Result<()> {
    let runtime = Handle::current();
    let spawned = std::thread::Builder::new().name("scan".into()).spawn(move || {
        stand_back(LOWEST);
        let _entered = runtime.enter();
        task();
    });
    spawned.map(drop).map_err(|_| busy("queries"))
}

fn permits(count: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(count))
}

fn busy(with: &str) -> Error {
    Code::Unavailable
        .because(format!("the server is busy with other {with}"), "try again shortly")
        .into()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_full_organization_leaves_room_for_others_until_the_server_is_full() {
        let shares = Scheduler::new(2, 1);
        let admit = |n| {
            shares.admit_query(OrgId(uuid::Uuid::from_u128(n))).map_err(|it| it.for_client().status)
        };
        let mut places: Vec<QuerySlot> = (0..4).map(|n| admit(n).unwrap()).collect();
        assert_eq!(places.iter().map(|it| it.cores.helpers).collect::<Vec<_>>(), [1, 0, 0, 0]);
        assert_eq!([admit(0).err(), admit(4).err()], [Some(429), Some(503)]);
        places.pop();
        assert!(admit(4).is_ok());
    }

    #[tokio::test]
    async fn a_backfill_takes_turns_only_while_another_organization_searches() {
        let shares = Scheduler::new(2, 1);
        let [own, other] = [1, 2].map(|n| OrgId(uuid::Uuid::from_u128(n)));
        // `None` while it must wait; otherwise whether it took a turn.
        let paced =
            |org, priority| shares.pace(org, priority).now_or_never().map(|it| it.is_some());
        shares.note_activity(own);
        assert_eq!(paced(own, Priority::Backfill), Some(false));

        shares.note_activity(other);
        let step = shares.pace(own, Priority::Backfill).await.unwrap();
        assert_eq!([paced(own, Priority::Backfill), paced(own, Priority::Reparse)], [None, None]);
        assert_eq!(paced(own, Priority::Live), Some(false));
        assert_eq!(paced(other, Priority::Backfill), Some(true));
        assert!(shares.pace(own, Priority::Backfill).await.is_none(), "a stuck step is passed");
        drop(step);
        assert_eq!(paced(own, Priority::Backfill), Some(true));
    }
}
