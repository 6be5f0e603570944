//! Adds a snapshot to a backup, while servers keep working.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use rookery_archive::store::Store;
use rookery_common::error::Result;
use rookery_db::{Endpoint, Maintenance, Time, schema};
use rookery_protocol::Code;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::postgres::PgConnectOptions;
use uuid::Uuid;

use crate::backup_store::BackupStore;
use crate::encryption::Recipients;
use crate::snapshot::{ENCRYPTED_FORMAT, Object, PLAIN_FORMAT, Snapshot};
use crate::{Damage, counts, describe, failing, tables, verify};

const MAX_TRIES: usize = 20;
const OBJECTS_IN_A_PART: usize = 100_000;

#[derive(Serialize)]
pub struct Made {
    pub snapshot: String,
    pub objects: u64,
    pub copied: u64,
    /// In the object store, and so not in the backup.
    pub damaged: Damage,
}

pub struct Backup {
    pub archive: Store,
    pub place: Store,
    pub recipients: Option<Recipients>,
    pub keep: Option<NonZeroUsize>,
}

impl Backup {
    pub async fn run(self, options: PgConnectOptions) -> Result<Made> {
        let endpoint = Endpoint::probe(options).await?;
        // Behind a pooler, a lock lasts only as long as its transaction.
        let mut lock_holder = endpoint.maintenance().await?;
        let mut lock = lock_holder.begin().await?;
        let installation = Installation::lock(&mut lock).await?;
        let shelf =
            &BackupStore::for_writing(self.place, self.recipients, installation.secret.as_bytes());
        claim(&installation, &self.archive, shelf).await?;
        let mut maker = Maker {
            archive: &self.archive,
            shelf,
            instance: installation.id,
            held: shelf.files().await?.into_iter().collect(),
            copied: 0,
            missed: HashSet::new(),
        };
        let mut connection = endpoint.maintenance().await?;
        for _ in 0..MAX_TRIES {
            let Some(made) = maker.attempt(&mut connection).await? else { continue };
            if made.damaged.is_empty() {
                // Pruning is safe only while the lock holds, which this shows.
                sqlx::query("select").execute(&mut *lock).await?;
                if let Some(keep) = self.keep {
                    prune(shelf, keep).await?;
                }
                sqlx::query("update instance set backed_up_at = now()").execute(&mut *lock).await?;
            }
            lock.commit().await?;
            return Ok(made);
        }
        let hint = "run it again when the erasure or redaction under way has finished";
        Err(Code::Conflict.because("objects kept being replaced during the backup", hint).into())
    }
}

#[derive(sqlx::FromRow)]
struct Installation {
    id: Uuid,
    has_store: bool,
    /// One that lasts, and that an encrypted backup does not give away.
    secret: String,
    is_alone: bool,
}

impl Installation {
    /// One backup at a time, or pruning would delete another's files.
    async fn lock(tx: &mut PgConnection) -> Result<Self> {
        let refuse = |detail, hint| Err(Code::Conflict.because(detail, hint).into());
        match schema::version(tx).await? {
            0 => return refuse("the database is empty", "check `--data` and DATABASE_URL"),
            version if version > schema::newest() => {
                return refuse("the database was written by a newer Rookery", "use that version");
            }
            _ => {}
        }
        // The schema is left as it is, so it may be one without `record_key`.
        let query = sqlx::query_as(
            "select id, has_store, coalesce(to_jsonb(instance) ->> 'record_key', gen_random_uuid()::text) as secret,
                 pg_try_advisory_xact_lock(3, 0) as is_alone
             from instance",
        );
        let installation: Self = query.fetch_one(tx).await?;
        if !installation.is_alone {
            return refuse("another backup is running", "wait for it");
        }
        Ok(installation)
    }
}

/// One installation to a place, for the same reason.
async fn claim(installation: &Installation, archive: &Store, shelf: &BackupStore) -> Result<()> {
    let refuse = |detail: String, hint| Err(Code::Conflict.because(detail, hint).into());
    if installation.has_store && !archive.instances().await?.contains(&installation.id) {
        let detail = format!("{} is not the database's object store", archive.place);
        return refuse(detail, "give the server's own `--objects`");
    }
    if shelf.store.place == archive.place {
        return refuse("that is the object store itself".into(), "back up to another place");
    }
    shelf.store.try_writing().await?;
    let users = shelf.store.instances().await?;
    let is_foreign = match users.as_slice() {
        [] => !shelf.files().await?.is_empty(),
        users => users != [installation.id],
    };
    if is_foreign {
        let detail = format!("{} holds other files, or another installation's", shelf.store.place);
        return refuse(detail, "choose an empty place");
    }
    // Recipients that cannot be used together must not be written down.
    shelf.encrypted_hash_key()?;
    shelf.claim_for_recipients().await?;
    shelf.store.mark_for(installation.id).await
}

struct Maker<'a> {
    archive: &'a Store,
    shelf: &'a BackupStore,
    instance: Uuid,
    held: HashSet<String>,
    copied: u64,
    /// Unreadable in an earlier attempt.
    missed: HashSet<String>,
}

impl Maker<'_> {
    /// `None` if an object has gone since the moment chosen, as an erasure makes it. One that a
    /// later moment still names is damaged.
    async fn attempt(&mut self, connection: &mut Maintenance) -> Result<Option<Made>> {
        let mut tx = connection.snapshot().await?;
        let Time(made_at) = sqlx::query_scalar("select now()").fetch_one(&mut *tx).await?;
        let named = sqlx::query_as(
            "select org_id, object, length from chunks where object is not null order by created_at, object",
        );
        let objects: Vec<Object> = named.fetch_all(&mut *tx).await?;
        let damaged = self.copy_new(&objects).await?;
        if !damaged.iter().all(|name| self.missed.contains(name)) {
            self.missed.extend(damaged);
            return Ok(None);
        }
        let mut snapshot = Snapshot {
            format: if self.shelf.is_encrypted() { ENCRYPTED_FORMAT } else { PLAIN_FORMAT },
            version: env!("CARGO_PKG_VERSION").into(),
            schema: schema::version(&mut tx).await?,
            instance: self.instance,
            made_at,
            hash_key: self.shelf.encrypted_hash_key()?,
            tables: tables::dump(&mut tx, self.shelf, &self.held).await?,
            sequences: tables::sequences(&mut tx).await?,
            objects: Vec::new(),
        };
        counts::check(&mut tx, &snapshot.tables).await?;
        tx.commit().await?;
        for some in objects.chunks(OBJECTS_IN_A_PART) {
            snapshot.objects.push(self.shelf.put_list(some).await?);
        }
        if !self.reads_back(&snapshot).await? {
            return Ok(None);
        }
        self.shelf.save_notes(self.archive).await?;
        let snapshot = self.shelf.add(&snapshot).await?;
        Ok(Some(Made { snapshot, objects: objects.len() as u64, copied: self.copied, damaged }))
    }

    /// False if a part must be written again, as when one shared with an earlier snapshot is damaged.
    async fn reads_back(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let mut damaged = Vec::new();
        if self.shelf.is_encrypted() {
            // Without a secret key, it can only see that they are there.
            let stored: HashSet<String> = self.shelf.files().await?.into_iter().collect();
            let parts = snapshot.tables.iter().flat_map(|table| &table.parts);
            let names = parts.map(|part| self.shelf.part_name(part));
            damaged.extend(names.filter(|name| !stored.contains(name)));
        } else {
            damaged = verify::damaged_parts(self.shelf, &snapshot.tables).await?;
        }
        if damaged.iter().any(|name| self.missed.contains(name)) {
            let hint = "check the disk or bucket that holds it; no snapshot was added or pruned";
            return Err(Code::Io.because(describe(&damaged, "the backup"), hint).into());
        }
        self.held.retain(|name| !damaged.contains(name));
        let is_whole = damaged.is_empty();
        self.missed.extend(damaged);
        Ok(is_whole)
    }

    async fn copy_new(&mut self, objects: &[Object]) -> Result<Damage> {
        let new: Vec<_> = objects
            .iter()
            .filter(|object| self.held.insert(self.shelf.object_name(object)))
            .collect();
        let copy = async |object: &Object| {
            let frame = self.archive.get(&object.name_in_archive()).await?;
            let Some(frame) = object.check(frame).await? else { return Ok(false) };
            self.shelf.put_object(object, frame).await.map(|()| true)
        };
        let failed = failing(new.iter().copied(), copy).await?;
        self.copied += (new.len() - failed.len()) as u64;
        for object in &failed {
            self.held.remove(&self.shelf.object_name(object));
        }
        Ok(failed.iter().map(|object| object.name_in_archive()).collect())
    }
}

/// Snapshots go first, so that none is left without its files. An empty one does not count as kept.
async fn prune(shelf: &BackupStore, keep: NonZeroUsize) -> Result<()> {
    let mut needed = HashSet::new();
    let mut kept = 0;
    for name in shelf.snapshots().await?.iter().rev() {
        if kept == keep.get() {
            shelf.remove(name).await?;
            continue;
        }
        let (_, snapshot) = shelf.snapshot(Some(name)).await?;
        kept += usize::from(snapshot.require_tenants(name).is_ok());
        needed.extend(shelf.files_of(&snapshot).await?);
    }
    let files = shelf.files().await?;
    let delete = async |name: &String| shelf.store.delete(name).await.map(|()| true);
    failing(files.iter().filter(|name| !needed.contains(*name)), delete).await.map(drop)
}
