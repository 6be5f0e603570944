//! Keeps an organization's vectors in memory, from its first question until it has been idle a while.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rookery_common::error::Result;
use rookery_common::ids::{ModelId, OrgId, SessionId};
use rookery_common::sync::lock;
use rookery_db::Db;
use rookery_embed::Vector;

use super::store::{self, PassageLocation};

const UNLOAD_WHEN_IDLE: Duration = Duration::from_secs(15 * 60);

pub type Passages = Arc<[(PassageLocation, Vector)]>;

#[derive(Clone, Default)]
pub struct VectorCache {
    pub sessions: HashMap<SessionId, Passages>,
    /// The counter up to which sessions were embedded when it was filled.
    pub reached: i64,
}

struct Slot {
    cache: Arc<tokio::sync::Mutex<Arc<VectorCache>>>,
    /// The organization's `purge_counter`. Once that moves, the cache may hold erased text's vectors.
    purges: i64,
    used: Instant,
}

#[derive(Default)]
pub struct VectorCaches(Mutex<HashMap<OrgId, Slot>>);

impl VectorCaches {
    /// Returns the organization's vectors, after loading those that are new.
    pub async fn current(&self, db: &Db, org: OrgId, model: ModelId) -> Result<Arc<VectorCache>> {
        let mut tx = db.begin(org).await?;
        let purges = sqlx::query_scalar!("select purge_counter from orgs where id = current_org()")
            .fetch_one(tx.conn())
            .await?;
        let reached = store::reached(&mut tx, model).await?;
        // A request that waits while another loads the vectors must not hold a connection.
        drop(tx);
        self.evict_if_stale(org, purges);
        let shared = {
            let mut slots = lock(&self.0);
            let used = Instant::now();
            let slot = slots.entry(org).or_insert(Slot { cache: Arc::default(), purges, used });
            slot.used = used;
            slot.cache.clone()
        };
        let mut cache = shared.lock().await;
        if cache.reached < reached {
            Arc::make_mut(&mut cache).catch_up(db, org, model).await?;
        }
        Ok(cache.clone())
    }

    pub(super) fn evict_if_stale(&self, org: OrgId, purges: i64) {
        let mut slots = lock(&self.0);
        if slots
            .get(&org)
            .is_some_and(|slot| slot.purges != purges || slot.used.elapsed() > UNLOAD_WHEN_IDLE)
        {
            slots.remove(&org);
        }
    }

    pub(super) fn unload(&self, org: OrgId) {
        lock(&self.0).remove(&org);
    }
}

impl VectorCache {
    async fn catch_up(&mut self, db: &Db, org: OrgId, model: ModelId) -> Result<()> {
        let mut tx = db.snapshot(org).await?;
        let reached = store::reached(&mut tx, model).await?;
        let changed = sqlx::query_scalar!(
            "select id from sessions where org_id = current_org() and stamp > $1",
            self.reached,
        )
        .fetch_all(tx.conn())
        .await?;
        let loaded = store::load(&mut tx, model, &changed).await?;
        for session in &changed {
            self.sessions.remove(session);
        }
        self.sessions.extend(loaded.into_iter().map(|(session, all)| (session, all.into())));
        self.reached = reached;
        Ok(())
    }
}
