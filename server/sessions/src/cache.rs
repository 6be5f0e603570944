//! Keeps in memory what a server derives from all of an organization's sessions.
//!
//! Triggers note which sessions each transaction changed. A request first loads those whose
//! transactions have committed since the last look. So it sees every change that committed before
//! it began, and its cost follows the changes and not the organization's size.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard};

use jiff::{SignedDuration, Timestamp};
use rookery_accounts::orgs;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, SessionId};
use rookery_common::sync::lock;
use rookery_db::{Db, TenantTx};

/// Up to this many changes, requests load them side by side. Past it, one loads them for all.
const FEW_CHANGES: i64 = 500;
/// Past this many, every session is loaded again, this many at a time.
const MANY_CHANGES: i64 = 5_000;
/// Changes are kept three times as long, which leaves room for slow transactions.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(1);

/// What is derived from sessions, their places and their daily sums.
pub trait Derived: Default + Send + Sync {
    type Rows: Send;

    fn load(
        tx: &mut TenantTx,
        sessions: &[SessionId],
    ) -> impl Future<Output = Result<Self::Rows>> + Send;

    /// Forgets these sessions, and takes in the rows that were loaded for them.
    fn replace(&mut self, sessions: &[SessionId], rows: Self::Rows);
}

/// The transactions that had committed at one moment.
#[derive(Clone, Default)]
struct Snapshot {
    /// Transaction ids can be compared only while this stays the same.
    origin: String,
    xmax: i64,
    running: Vec<i64>,
    taken_at: Timestamp,
}

impl Snapshot {
    fn is_older_than(&self, other: &Self) -> bool {
        let order = |of: &Self| (of.xmax, Reverse(of.running.len()), of.taken_at);
        self.origin == other.origin && order(self) < order(other)
    }
}

#[derive(Default)]
pub struct SessionCache<T>(Mutex<HashMap<OrgId, Arc<OrgCache<T>>>>);

#[derive(Default)]
pub struct OrgCache<T> {
    /// What is derived is at least as new as the snapshot.
    state: RwLock<(Snapshot, T)>,
    loading: tokio::sync::Mutex<()>,
}

impl<T: Derived> SessionCache<T> {
    /// The transaction must not have written anything, which could still be rolled back.
    pub async fn current(&self, tx: &mut TenantTx) -> Result<Arc<OrgCache<T>>> {
        let cache = lock(&self.0).entry(tx.org()).or_default().clone();
        if cache.catch_up(tx, FEW_CHANGES).await?.is_some() {
            // Requests seldom wait here, since every cache is refreshed in the background.
            let _alone = cache.loading.lock().await;
            if let Some(now) = cache.catch_up(tx, MANY_CHANGES).await? {
                cache.reload(tx, now).await?;
            }
        }
        Ok(cache)
    }

    /// Brings every organization's cache up to date, and drops those of deleted ones.
    pub async fn refresh(&self, db: &Db) -> Result<()> {
        let orgs = orgs::all(db).await?;
        lock(&self.0).retain(|org, _| orgs.contains(org));
        for org in orgs {
            self.current(&mut db.begin(org).await?).await?;
        }
        Ok(())
    }
}

impl<T: Derived> OrgCache<T> {
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.state.read().unwrap_or_else(PoisonError::into_inner).1)
    }

    fn write(&self) -> RwLockWriteGuard<'_, (Snapshot, T)> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Loads up to `limit` changes. If that will not do, it returns the snapshot for a reload.
    async fn catch_up(&self, tx: &mut TenantTx, limit: i64) -> Result<Option<Snapshot>> {
        let seen = self.state.read().unwrap_or_else(PoisonError::into_inner).0.clone();
        let (now, mut changed) = changes_since(tx, &seen, limit + 1).await?;
        if now.origin != seen.origin
            || now.taken_at.duration_since(seen.taken_at) > MAX_AGE
            || changed.len() as i64 > limit
        {
            return Ok(Some(now));
        }
        changed.sort_unstable();
        changed.dedup();
        let rows = if changed.is_empty() { None } else { Some(T::load(tx, &changed).await?) };
        let (snapshot, derived) = &mut *self.write();
        // Otherwise another request has meanwhile applied these changes and later ones.
        if snapshot.is_older_than(&now) {
            *snapshot = now;
            rows.into_iter().for_each(|rows| derived.replace(&changed, rows));
        }
        Ok(None)
    }

    async fn reload(&self, tx: &mut TenantTx, now: Snapshot) -> Result<()> {
        let all =
            sqlx::query_scalar!("select id from sessions where org_id = current_org() order by id");
        let mut derived = T::default();
        for sessions in all.fetch_all(tx.conn()).await?.chunks(MANY_CHANGES as usize) {
            derived.replace(sessions, T::load(tx, sessions).await?);
        }
        let mut state = self.write();
        if !now.is_older_than(&state.0) {
            *state = (now, derived);
        }
        Ok(())
    }
}

async fn changes_since(
    tx: &mut TenantTx,
    seen: &Snapshot,
    limit: i64,
) -> Result<(Snapshot, Vec<SessionId>)> {
    let query = sqlx::query!(
        r#"select concat_ws(' ', (select id from database_run), extract(epoch from pg_postmaster_start_time()))
                   as "origin!",
               xmax as "xmax!", now() as "taken_at!",
               array(select pg_snapshot_xip(snapshot)::text::bigint) as "running!",
               pg_current_xact_id_if_assigned() is not null as "has_written!",
               array(
                   (select session_id from session_changes
                    where org_id = current_org() and xid >= $1 and xid < taken.xmax order by xid limit $3)
                   union all
                   (select c.session_id from unnest($2::bigint[]) was (xid) cross join lateral (
                        select session_id from session_changes where org_id = current_org() and xid = was.xid limit $3
                    ) c)
               ) as "changed!: Vec<SessionId>"
           from pg_current_snapshot() snapshot,
               lateral (select pg_snapshot_xmax(snapshot)::text::bigint as xmax) taken"#,
        seen.xmax,
        &seen.running,
        limit,
    );
    let row = query.fetch_one(tx.conn()).await?;
    if row.has_written {
        return Err(Error::internal("a transaction that has written asked for cached sessions"));
    }
    let taken_at = row.taken_at.0;
    Ok((
        Snapshot { origin: row.origin, xmax: row.xmax, running: row.running, taken_at },
        row.changed,
    ))
}

/// Marks this run of the database, unless that is done, so that the next crash shows.
pub async fn mark_database_run(db: &Db) -> Result<()> {
    let query = sqlx::query!("insert into database_run default values on conflict do nothing");
    Ok(query.execute(db.outside_tenants()).await.map(drop)?)
}

/// Deletes the changes that no cache can still need.
pub async fn prune_changes(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    sqlx::query!(
        "delete from session_changes where org_id = current_org() and changed_at < now() - 3 * make_interval(secs => $1)",
        MAX_AGE.as_secs_f64(),
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await
}
