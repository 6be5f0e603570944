//! An organization's vectors in memory, from its first question until it has been idle a while.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use rookery_common::error::Result;
use rookery_common::ids::{ModelId, OrgId, SessionId};
use rookery_common::sync::lock;
use rookery_db::Db;
use rookery_embed::Vector;
use sqlx::{FromRow, Row};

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
    shelf: Arc<tokio::sync::Mutex<Arc<VectorCache>>>,
    /// The organization's `purge_counter`. Once that moves, the shelf may hold erased text's vectors.
    purges: i64,
    used: Instant,
}

#[derive(Default)]
pub struct Shelves(Mutex<HashMap<OrgId, Slot>>);

impl Shelves {
    pub async fn current(&self, db: &Db, org: OrgId, model: ModelId) -> Result<Arc<VectorCache>> {
        let mut tx = db.begin(org).await?;
        let purges = sqlx::query_scalar("select purge_counter from orgs where id = current_org()");
        let purges = purges.fetch_one(tx.conn()).await?;
        let reached = store::reached(&mut tx, model).await?;
        // Those who wait for another's loading hold no connection.
        drop(tx);
        self.tend(org, purges);
        let shared = {
            let mut slots = lock(&self.0);
            let used = Instant::now();
            let slot = slots.entry(org).or_insert(Slot { shelf: Arc::default(), purges, used });
            slot.used = used;
            slot.shelf.clone()
        };
        let mut shelf = shared.lock().await;
        if shelf.reached < reached {
            Arc::make_mut(&mut shelf).catch_up(db, org, model).await?;
        }
        Ok(shelf.clone())
    }

    pub(super) fn tend(&self, org: OrgId, purges: i64) {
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
        let changed = sqlx::query_scalar(
            "select id from sessions where org_id = current_org() and stamp > $1",
        );
        let changed: Vec<SessionId> = changed.bind(self.reached).fetch_all(tx.conn()).await?;
        let rows = sqlx::query(
            "select p.* from unnest($1::bigint[]) id,
             lateral (select * from passages where session_id = id and model = $2 offset 0) p",
        );
        let mut rows = rows.bind(&changed).bind(model).fetch(tx.conn());
        let mut loaded: HashMap<SessionId, Vec<_>> = HashMap::new();
        while let Some(row) = rows.try_next().await? {
            let place = PassageLocation::from_row(&row)?;
            let vector = Vector::from_bytes(row.try_get("vector")?);
            loaded.entry(place.session_id).or_default().push((place, vector));
        }
        for session in &changed {
            self.sessions.remove(session);
        }
        self.sessions.extend(loaded.into_iter().map(|(session, all)| (session, all.into())));
        self.reached = reached;
        Ok(())
    }
}
