//! Keeps each organization's index in step with PostgreSQL.

mod blocks;
mod copy;
mod purge;
mod worker;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_common::sync::lock;
use rookery_db::Db;
use rookery_index::{Index, Progress};
use rookery_limits::scheduler::Scheduler;
use rookery_sessions::changes::progress;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::copy::IndexCopier;
use self::purge::PurgeMarker;
pub use self::worker::run_worker;
use crate::semantic::Semantic;

/// What the workers that write indexes need.
#[derive(Clone)]
pub struct Indexer {
    pub db: Db,
    pub objects: Arc<Objects>,
    pub indexes: Arc<Indexes>,
    pub scheduler: Arc<Scheduler>,
    pub semantic: Option<Arc<Semantic>>,
    pub stopping: CancellationToken,
}

/// How many indexing workers there are. Each organization is always served by the same one.
pub const INDEX_WORKERS: usize = 2;

/// The index of each organization on this server, and the queues of the workers that write them.
pub struct Indexes {
    folder: PathBuf,
    orgs: Mutex<HashMap<OrgId, watch::Sender<IndexState>>>,
    queues: [Queue; INDEX_WORKERS],
    is_ready: AtomicBool,
}

#[derive(Clone, Default)]
struct IndexState {
    index: Option<Arc<Index>>,
    /// The database's counter when the index was opened. Until the index reaches it, it is incomplete.
    baseline: u64,
    /// Text erased up to this counter is gone from its files too.
    purged: u64,
    is_damaged: bool,
}

#[derive(Default)]
struct Queue {
    waiting: Mutex<VecDeque<OrgId>>,
    wakeup: Notify,
}

/// An index to query, and whether it holds all that the query needs.
pub struct IndexView {
    pub index: Option<Arc<Index>>,
    pub is_current: bool,
}

impl IndexState {
    fn reached(&self, epoch: u128) -> Option<u64> {
        let progress = self.index.as_ref().filter(|_| !self.is_damaged)?.progress()?;
        (progress.epoch == epoch).then_some(progress.counter)
    }

    fn covers(&self, needed: &Progress) -> bool {
        self.reached(needed.epoch)
            .is_some_and(|reached| reached >= needed.counter.max(self.baseline))
    }
}

impl Indexes {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, orgs: Mutex::default(), queues: Default::default(), is_ready: false.into() }
    }

    /// Whether every index has caught up with the database since the server started. A server that
    /// falls behind later stays ready: one organization's backfill or rebuild reaches every server
    /// at once, and must not take them all out of service.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// Waits until then.
    pub async fn become_ready(&self, db: &Db) -> Result<()> {
        while !self.is_ready() {
            let orgs = sqlx::query!("select id, epoch from orgs");
            let deadline = Instant::now() + Duration::from_secs(1);
            let mut is_ready = true;
            for org in orgs.fetch_all(db.outside_tenants()).await? {
                is_ready &= self.view(org.id, &progress(org.epoch, 0), deadline).await.is_current;
            }
            self.is_ready.store(is_ready, Ordering::Relaxed);
        }
        Ok(())
    }

    fn purge_marker(&self, org: OrgId) -> PurgeMarker {
        PurgeMarker(self.folder.join(format!("{org}.purged")))
    }

    fn state(&self, org: OrgId) -> watch::Sender<IndexState> {
        lock(&self.orgs).entry(org).or_default().clone()
    }

    /// Queues the organization, so that its worker looks for changes.
    pub fn wake(&self, org: OrgId) {
        let queue = &self.queues[(org.0.as_u128() % INDEX_WORKERS as u128) as usize];
        let mut waiting = lock(&queue.waiting);
        if !waiting.contains(&org) {
            waiting.push_back(org);
        }
        queue.wakeup.notify_one();
    }

    /// Queues each organization whose index is behind, in case a `NOTIFY` was lost.
    pub async fn wake_those_behind(&self, db: &Db) -> Result<()> {
        let orgs = sqlx::query!("select id, epoch, counter, purge_counter from orgs")
            .fetch_all(db.outside_tenants())
            .await?;
        let known: HashSet<OrgId> = orgs.iter().map(|org| org.id).collect();
        self.on_disk().filter(|org| !known.contains(org)).for_each(|org| self.wake(org));
        for org in orgs {
            let head = progress(org.epoch, org.counter);
            if self.state(org.id).borrow().reached(head.epoch) != Some(head.counter)
                || self.purged(org.id) < org.purge_counter.cast_unsigned()
            {
                self.wake(org.id);
            }
        }
        Ok(())
    }

    fn on_disk(&self) -> impl Iterator<Item = OrgId> {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(OrgId))
    }

    /// The counter up to which erased text is gone from the files of this index.
    fn purged(&self, org: OrgId) -> u64 {
        self.state(org).borrow().purged
    }

    /// The counter up to which it is also gone from the copy in the object store, if there is one.
    pub async fn purged_with_copy(&self, db: &Db, org: OrgId) -> Result<u64> {
        let own = self.purged(org);
        let copy =
            sqlx::query_scalar!("select purge_counter from index_copies where org_id = $1", org.0);
        let copy = copy.fetch_optional(db.outside_tenants()).await?;
        Ok(copy.map_or(own, |copy| own.min(copy.cast_unsigned())))
    }

    /// Finds the damage that would otherwise show only as wrong answers. It blocks.
    pub fn verify_checksums(&self) {
        let orgs: Vec<_> = lock(&self.orgs)
            .iter()
            .map(|(org, state)| (*org, state.borrow().index.clone()))
            .collect();
        for (org, index) in orgs {
            if index.is_some_and(|index| !index.is_intact()) {
                tracing::warn!(%org, "the index fails its checksums");
                self.report_damage(org);
            }
        }
    }

    pub(crate) fn report_damage(&self, org: OrgId) {
        self.state(org).send_modify(|state| state.is_damaged = true);
        self.wake(org);
    }

    /// The counter up to which changes are searchable here.
    pub fn reached(&self, org: OrgId, head: &Progress) -> u64 {
        self.state(org).borrow().reached(head.epoch).unwrap_or(0)
    }

    /// Waits until `deadline` at most for the index to reach `needed`.
    pub async fn view(&self, org: OrgId, needed: &Progress, deadline: Instant) -> IndexView {
        let mut changes = self.state(org).subscribe();
        if !changes.borrow().covers(needed) {
            self.wake(org);
            let _ = timeout_at(deadline, changes.wait_for(|state| state.covers(needed))).await;
        }
        let state = changes.borrow();
        let index = state.reached(needed.epoch).and(state.index.clone());
        IndexView { index, is_current: state.covers(needed) }
    }
}
