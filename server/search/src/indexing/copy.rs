//! Keeps a copy of each index in the object store, from which a new server starts.
//!
//! One server at a time keeps an organization's copy, because each has its own segments. It uploads
//! the files that the copy lacks, then the list of them, and then deletes all that is not listed.

use std::collections::HashSet;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::sync::Arc;

use rookery_archive::Objects;
use rookery_archive::store::Store;
use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_index::{Commit, CommitFile, Index, Progress};
use rookery_sessions::changes::progress;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::Indexes;

/// Files are stored in parts of this size, so that none is held in memory whole.
const PART_BYTES: u64 = 8 << 20;
/// A lease lasts this long past the last sign of life, and an erasure may wait as long.
const LEASE_SECONDS: f64 = 45.0;
/// A copy that has only fallen behind is brought up to date this often.
const SAVE_SECONDS: f64 = 600.0;

#[derive(Clone)]
pub struct IndexCopier {
    pub db: Db,
    pub indexes: Arc<Indexes>,
    pub objects: Arc<Objects>,
    pub server: Uuid,
    /// False if no other server can reach the store. A copy that is found there is then deleted.
    pub is_wanted: bool,
}

fn folder(org: OrgId) -> String {
    format!("{org}/index")
}

fn list_name(org: OrgId) -> String {
    format!("{}/commit.json", folder(org))
}

fn part_names(org: OrgId, file: &CommitFile) -> impl Iterator<Item = String> {
    let CommitFile { name, version, length } = file;
    (0..length.div_ceil(PART_BYTES))
        .map(move |part| format!("{}/{name}.{version:x}.{part}", folder(org)))
}

impl IndexCopier {
    /// Brings up to date the copies that are due, those with erased text first.
    pub async fn run(&self) -> Result<()> {
        let due = sqlx::query!(
            r#"with renewed as (
                   update index_copies set lease_until = now() + make_interval(secs => $3)
                   where server = $1 and lease_until < now() + make_interval(secs => $3) * 0.75
               )
               select o.id, o.epoch, o.purge_counter from orgs o left join index_copies c on c.org_id = o.id
               where case when c.org_id is null then $2 and o.counter > 0
                   else (c.server = $1 or c.lease_until < now())
                       and (c.epoch is distinct from o.epoch or c.purge_counter < o.purge_counter
                           or c.counter < o.counter and c.saved_at < now() - make_interval(secs => $4))
                   end
               order by c.purge_counter < o.purge_counter desc nulls last, c.saved_at"#,
            self.server,
            self.is_wanted,
            LEASE_SECONDS,
            SAVE_SECONDS,
        );
        let mut outcome = Ok(());
        for org in due.fetch_all(self.db.outside_tenants()).await? {
            let needed = progress(org.epoch, org.purge_counter);
            let state = self.indexes.state(org.id).borrow().clone();
            let is_clean = state.covers(&needed) && state.purged >= needed.counter;
            if !self.is_wanted {
                outcome = outcome.and(self.delete(org.id).await);
            } else if let Some(index) = state.index.filter(|_| is_clean) {
                outcome = outcome.and(self.save(org.id, &index, state.purged).await);
            }
        }
        outcome
    }

    /// Takes or extends the lease. Returns false if another server holds it.
    async fn hold(&self, org: OrgId) -> Result<bool> {
        let query = sqlx::query!(
            "insert into index_copies as c (org_id, server, lease_until)
             values ($1, $2, now() + make_interval(secs => $3))
             on conflict (org_id) do update set server = $2, lease_until = excluded.lease_until
             where c.server = $2 or c.lease_until < now()",
            org.0,
            self.server,
            LEASE_SECONDS,
        );
        Ok(query.execute(self.db.outside_tenants()).await?.rows_affected() == 1)
    }

    async fn save(&self, org: OrgId, index: &Arc<Index>, purged: u64) -> Result<()> {
        let listed = index.clone();
        // A merge can take a file away at any time. The next round keeps what this one uploaded.
        let Ok(Some(commit)) = spawn_blocking(move || listed.last_commit()).await? else {
            return Ok(());
        };
        if !self.hold(org).await? {
            return Ok(());
        }
        let store = self.objects.store().await?;
        let mut unlisted = HashSet::<String>::from_iter(store.names(&folder(org)).await?);
        for file in &commit.files {
            let opened = match std::fs::File::open(index.path_of(&file.name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                opened => Arc::new(opened.map_err(Error::io("copying the index"))?),
            };
            let parts = Vec::from_iter(part_names(org, file));
            let is_stored = parts.iter().all(|part| unlisted.contains(part));
            for part in parts {
                unlisted.remove(&part);
                if !is_stored
                    && !self.put(store, org, &part, read_part(opened.clone()).await?).await?
                {
                    return Ok(());
                }
            }
        }
        let list = serde_json::to_vec(&commit).map_err(Error::internal)?;
        if !self.put(store, org, &list_name(org), list).await? {
            return Ok(());
        }
        unlisted.remove(&list_name(org));
        for name in unlisted {
            store.delete(&name).await?;
        }
        let query = sqlx::query!(
            "update index_copies set epoch = $3, counter = $4, purge_counter = $5, saved_at = now()
             where org_id = $1 and server = $2",
            org.0,
            self.server,
            Uuid::from_u128(commit.progress.epoch),
            commit.progress.counter.cast_signed(),
            purged.cast_signed(),
        );
        Ok(query.execute(self.db.outside_tenants()).await.map(drop)?)
    }

    /// Returns false if the lease was lost. What was just written may then hold text that has since
    /// been erased, so the new holder is made to go over the copy again.
    async fn put(&self, store: &Store, org: OrgId, name: &str, bytes: Vec<u8>) -> Result<bool> {
        store.put(name, bytes.into()).await?;
        if self.hold(org).await? {
            return Ok(true);
        }
        let query = sqlx::query!("update index_copies set epoch = null where org_id = $1", org.0);
        Ok(query.execute(self.db.outside_tenants()).await.map(|_| false)?)
    }

    async fn delete(&self, org: OrgId) -> Result<()> {
        let store = self.objects.store().await?;
        for name in store.names(&folder(org)).await? {
            store.delete(&name).await?;
        }
        let query = sqlx::query!("delete from index_copies where org_id = $1", org.0);
        Ok(query.execute(self.db.outside_tenants()).await.map(drop)?)
    }
}

async fn read_part(file: Arc<std::fs::File>) -> Result<Vec<u8>> {
    let read = move || {
        let mut bytes = Vec::new();
        (&*file).take(PART_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    };
    spawn_blocking(read).await?.map_err(Error::io("copying the index"))
}

/// Replaces the index under `root` by the copy, if there is one that follows this database. Returns
/// whether it did. It blocks.
pub async fn restore(
    db: &Db,
    objects: &Objects,
    org: OrgId,
    head: &Progress,
    root: &Path,
) -> Result<bool> {
    let saved = sqlx::query!("select from index_copies where org_id = $1", org.0);
    if saved.execute(db.outside_tenants()).await?.rows_affected() == 0 {
        return Ok(false);
    }
    let store = objects.store().await?;
    let commit = store.get(&list_name(org)).await?;
    let commit = commit.and_then(|list| serde_json::from_slice::<Commit>(&list).ok());
    let is_usable = |commit: &Commit| commit.is_readable() && commit.progress.epoch == head.epoch;
    let Some(commit) = commit.filter(is_usable) else { return Ok(false) };
    let target = commit.begin_restore(root)?;
    let failed = |error| Error::io("restoring the index")(error);
    for file in &commit.files {
        let mut written = std::fs::File::create_new(target.join(&file.name)).map_err(failed)?;
        for part in part_names(org, file) {
            let replaced = || Error::internal("the copy of the index changed while it was read");
            written.write_all(&store.get(&part).await?.ok_or_else(replaced)?).map_err(failed)?;
        }
    }
    commit.finish_restore(&target)?;
    Ok(true)
}
