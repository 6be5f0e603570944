//! One lane of indexing: a thread that serves its organizations in turn, with one writer.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rookery_accounts::orgs;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{BlockId, OrgId, SessionId};
use rookery_common::sync::lock;
use rookery_db::TenantTx;
use rookery_index::{BlockKey, Index, Progress, Writer};
use rookery_limits::priority::Priority;
use rookery_sessions::changes::{self, head};
use tokio::time::{Instant, sleep, timeout};

use super::{Indexer, Lane, State};
use crate::semantic;

/// After this long a turn commits, and another organization may have the writer.
const TURN: Duration = Duration::from_secs(2);
/// A turn that has taken this much is part of a backfill: it waits a little for more, since few
/// large segments cost less than many small ones.
const BULK_BYTES: usize = 256 * 1024;
const BULK_PAUSE: Duration = Duration::from_millis(200);
/// After a commit, changes gather for this long, so that a trickle does not cost a segment each.
const BETWEEN_COMMITS: Duration = Duration::from_millis(100);
const CLOSE_WHEN_IDLE: Duration = Duration::from_secs(20);
const FETCH_BYTES: i64 = 4 * 1024 * 1024;

/// Runs until the server stops. It indexes in line, so it wants a thread of its own.
pub async fn follow(indexer: Indexer, lane: usize) {
    let Some(lane) = indexer.indexes.lanes.get(lane) else { return };
    let mut follower = Follower { indexer: &indexer, lane, open: None };
    while !indexer.stopping.is_cancelled() {
        let Some(org) = lock(&lane.waiting).pop_front() else {
            let nudged = timeout(CLOSE_WHEN_IDLE, lane.nudged.notified());
            if let Some(Err(_)) = indexer.stopping.run_until_cancelled(nudged).await {
                follower.close();
            }
            continue;
        };
        let outcome = AssertUnwindSafe(async {
            match follower.turn(org).await {
                Err(_) if !orgs::exists(&indexer.db, org).await? => follower.forget(org),
                Err(error) => Err(error),
                Ok(()) => follower.purge(org).await,
            }
        })
        .catch_unwind()
        .await;
        if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::internal("indexing panicked"))) {
            tracing::warn!(%org, %error, "indexing failed, and will be tried again");
            // Dropping the writer forgets what it had not committed.
            follower.open = None;
            if matches!(&error, Error::Index(error) if error.is_damage()) {
                indexer.indexes.report_damage(org);
            }
            indexer.stopping.run_until_cancelled(sleep(Duration::from_secs(1))).await;
        }
    }
}

struct Follower<'a> {
    indexer: &'a Indexer,
    lane: &'a Lane,
    open: Option<(OrgId, Writer)>,
}

impl Follower<'_> {
    fn close(&mut self) {
        if let Some((org, Err(error))) = self.open.take().map(|(org, writer)| (org, writer.close()))
        {
            tracing::warn!(%org, %error, "an index writer did not close cleanly");
        }
    }

    /// Drops all that this server holds of a deleted organization.
    fn forget(&mut self, org: OrgId) -> Result<()> {
        self.open.take_if(|(open, _)| *open == org);
        lock(&self.indexer.indexes.orgs).remove(&org);
        semantic::unload(self.indexer.semantic.as_deref(), org);
        let folder = self.indexer.indexes.folder.join(org.to_string());
        let _ = std::fs::remove_file(folder.with_extension("purged"));
        if !folder.exists() {
            return Ok(());
        }
        std::fs::remove_dir_all(folder).map_err(Error::io("removing an index"))
    }

    async fn turn(&mut self, org: OrgId) -> Result<()> {
        let indexer = self.indexer;
        let started = Instant::now();
        let mut target = head(&mut indexer.db.begin(org).await?).await?;
        let index = self.usable_index(org, &target)?;
        if index.progress().as_ref() == Some(&target) {
            return Ok(());
        }
        let mut writer = self.writer(org, &index)?;
        let mut reached = index.progress().map_or(0, |progress| progress.counter);
        let mut fed = 0;
        let epoch = target.epoch;
        loop {
            // One moment's view, so that a block cannot be replaced between listing and fetching.
            let mut tx = indexer.db.snapshot(org).await?;
            target = head(&mut tx).await?;
            let changed = changed_after(&mut tx, reached).await?;
            let is_caught_up = changed.is_empty();
            for (session, stamp) in changed {
                let priority = if fed < BULK_BYTES { Priority::Live } else { Priority::Backfill };
                let _step = indexer.scheduler.pace(org, priority).await;
                fed += reconcile(&mut tx, &mut writer, session).await?;
                reached = stamp.cast_unsigned();
                if started.elapsed() > TURN {
                    break;
                }
            }
            drop(tx);
            if is_caught_up {
                reached = target.counter;
            }
            if started.elapsed() > TURN || indexer.stopping.is_cancelled() {
                indexer.indexes.nudge(org);
                break;
            }
            if reached == target.counter && (fed < BULK_BYTES || !self.more_follows(org).await) {
                break;
            }
        }
        writer.commit(Progress { epoch, counter: reached })?;
        self.open = Some((org, writer));
        indexer.indexes.state(org).send_modify(|_| {});
        if fed < BULK_BYTES && lock(&self.lane.waiting).iter().all(|waiting| *waiting == org) {
            sleep(BETWEEN_COMMITS).await;
        }
        Ok(())
    }

    fn writer(&mut self, org: OrgId, index: &Index) -> Result<Writer> {
        if let Some((_, writer)) = self.open.take_if(|(open, _)| *open == org) {
            return Ok(writer);
        }
        self.close();
        Ok(index.writer()?)
    }

    /// Removed text stays in a segment's files until the segment is rewritten.
    async fn purge(&mut self, org: OrgId) -> Result<()> {
        let query = sqlx::query_as("select epoch, purge_counter from orgs where id = $1").bind(org);
        let (epoch, counter) = query.fetch_one(self.indexer.db.outside_tenants()).await?;
        let wanted = changes::progress(epoch, counter);
        let shared = self.indexer.indexes.state(org);
        let state = shared.borrow().clone();
        let is_due =
            state.purged < wanted.counter && state.reached(wanted.epoch) >= Some(wanted.counter);
        let Some(index) = state.index.filter(|_| is_due) else { return Ok(()) };
        // The note only spares each restart the same work.
        let note = self.indexer.indexes.folder.join(format!("{org}.purged"));
        let done = format!("{epoch} {counter}");
        if std::fs::read_to_string(&note).ok().as_ref() != Some(&done) {
            self.writer(org, &index)?.close_and_purge()?;
            std::fs::write(&note, done).map_err(Error::io("noting a purge"))?;
        }
        shared.send_modify(|state| state.purged = wanted.counter);
        Ok(())
    }

    /// Waits briefly for another change to this organization.
    async fn more_follows(&self, org: OrgId) -> bool {
        let take_nudge = || {
            let mut waiting = lock(&self.lane.waiting);
            waiting
                .iter()
                .position(|queued| *queued == org)
                .and_then(|at| waiting.remove(at))
                .is_some()
        };
        let nudged = async {
            while !take_nudge() {
                self.lane.nudged.notified().await;
            }
        };
        timeout(BULK_PAUSE, nudged).await.is_ok()
    }

    /// Opens the index if need be, and empties it if it is damaged or follows another history.
    fn usable_index(&mut self, org: OrgId, head: &Progress) -> Result<Arc<Index>> {
        let folder = self.indexer.indexes.folder.join(org.to_string());
        let shared = self.indexer.indexes.state(org);
        let state = shared.borrow().clone();
        let mut index = match state.index.clone() {
            Some(index) => index,
            None => Arc::new(Index::open(&folder)?),
        };
        let is_foreign = index.progress().is_some_and(|progress| {
            progress.epoch != head.epoch || progress.counter > head.counter
        });
        let must_go = state.is_damaged || is_foreign || !folder.is_dir();
        if must_go {
            tracing::info!(%org, "building the index anew");
            self.open.take_if(|(open, _)| *open == org);
            index = Arc::new(Index::recreate(&folder)?);
        }
        if must_go || state.index.is_none() {
            shared.send_replace(State {
                index: Some(index.clone()),
                baseline: head.counter,
                purged: 0,
                is_damaged: false,
            });
        }
        Ok(index)
    }
}

async fn changed_after(tx: &mut TenantTx, counter: u64) -> Result<Vec<(SessionId, i64)>> {
    let query = sqlx::query_as(
        "select id, stamp from sessions where org_id = current_org() and stamp > $1
         order by stamp limit 64",
    );
    Ok(query.bind(counter.cast_signed()).fetch_all(tx.conn()).await?)
}

/// Makes the index hold exactly the session's blocks. Returns how many bytes it added.
async fn reconcile(tx: &mut TenantTx, writer: &mut Writer, session: SessionId) -> Result<usize> {
    let query = sqlx::query_as(
        "select id, octet_length(body) from blocks where session_id = $1 order by first_number",
    );
    let stored: Vec<(BlockId, i32)> = query.bind(session).fetch_all(tx.conn()).await?;
    let mut indexed: HashSet<BlockKey> = writer.blocks_of(session.into())?.into_iter().collect();
    let missing: Vec<_> =
        stored.into_iter().filter(|(id, _)| !indexed.remove(&(*id).into())).collect();
    for replaced in indexed {
        writer.remove(session.into(), replaced)?;
    }
    let mut missing = missing.into_iter().peekable();
    let mut added = 0;
    while missing.peek().is_some() {
        let mut ids = Vec::new();
        let mut bytes = 0;
        while let Some((id, size)) = missing.next_if(|_| bytes < FETCH_BYTES) {
            ids.push(id);
            bytes += i64::from(size);
        }
        let query = sqlx::query_as("select id, body from blocks where id = any($1) order by id");
        let blocks: Vec<(BlockId, Vec<u8>)> = query.bind(ids).fetch_all(tx.conn()).await?;
        for (id, body) in blocks {
            added += body.len();
            writer.add(session.into(), id.into(), body)?;
        }
    }
    Ok(added)
}
