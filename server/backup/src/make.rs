//! Adds a snapshot to a backup, while servers keep working.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use rookery_archive::store::Store;
use rookery_common::error::Result;
use rookery_db::{Endpoint, instance_backup, schema};
use rookery_protocol::Code;
use sqlx::PgConnection;
use sqlx::postgres::PgConnectOptions;
use uuid::Uuid;

use crate::backup_store::BackupStore;
use crate::encryption::Recipients;
use crate::find_failures;
use crate::writer::{BackupReport, SnapshotWriter};

const MAX_ATTEMPTS: usize = 20;

pub struct Backup {
    pub archive: Store,
    pub destination: Store,
    pub recipients: Option<Recipients>,
    /// How many snapshots to keep afterwards, or `None` for all.
    pub keep: Option<NonZeroUsize>,
}

impl Backup {
    pub async fn run(self, options: PgConnectOptions) -> Result<BackupReport> {
        let endpoint = Endpoint::probe(options).await?;
        // Behind a pooler, a lock lasts only as long as its transaction.
        let mut lock_holder = endpoint.maintenance().await?;
        let mut lock = lock_holder.begin().await?;
        let installation = Installation::lock(&mut lock).await?;
        let backup = &BackupStore::for_writing(
            self.destination,
            self.recipients,
            installation.secret.as_bytes(),
        );
        claim_destination(&installation, &self.archive, backup).await?;
        let mut writer = SnapshotWriter::new(&self.archive, backup, installation.id).await?;
        let mut connection = endpoint.maintenance().await?;
        for _ in 0..MAX_ATTEMPTS {
            let Some(report) = writer.attempt(&mut connection).await? else { continue };
            if report.damaged.is_empty() {
                // Pruning is safe only under the lock, so this checks that its connection is still alive.
                sqlx::query!("select").execute(&mut *lock).await?;
                if let Some(keep) = self.keep {
                    prune(backup, keep).await?;
                }
                instance_backup::mark_backed_up(&mut lock).await?;
            }
            lock.commit().await?;
            return Ok(report);
        }
        let hint = "run it again when the erasure or redaction under way has finished";
        Err(Code::Conflict.because("objects kept being replaced during the backup", hint).into())
    }
}

struct Installation {
    id: Uuid,
    has_store: bool,
    /// It stays the same between backups, and an encrypted backup does not give it away.
    secret: String,
    has_lock: bool,
}

impl Installation {
    /// Only one backup may run at a time, or its pruning would delete another's files.
    async fn lock(tx: &mut PgConnection) -> Result<Self> {
        let refuse = |detail, hint| Err(Code::Conflict.because(detail, hint).into());
        match schema::version(tx).await? {
            0 => return refuse("the database is empty", "check `--data` and DATABASE_URL"),
            version if version > schema::newest() => {
                return refuse("the database was written by a newer Rookery", "use that version");
            }
            _ => {}
        }
        // A backup does not migrate the database, so the column `record_key` may not exist yet.
        let installation = sqlx::query_as!(
            Self,
            r#"select id, has_store,
                   coalesce(to_jsonb(instance) ->> 'record_key', gen_random_uuid()::text) as "secret!",
                   pg_try_advisory_xact_lock(3, 0) as "has_lock!"
               from instance"#
        )
        .fetch_one(tx)
        .await?;
        if !installation.has_lock {
            return refuse("another backup is running", "wait for it");
        }
        Ok(installation)
    }
}

/// Marks the destination as this installation's. If two shared it, each would prune the other's files.
async fn claim_destination(
    installation: &Installation,
    archive: &Store,
    backup: &BackupStore,
) -> Result<()> {
    let refuse = |detail: String, hint| Err(Code::Conflict.because(detail, hint).into());
    if installation.has_store && !archive.instances().await?.contains(&installation.id) {
        let detail = format!("{} is not the database's object store", archive.place);
        return refuse(detail, "give the server's own `--objects`");
    }
    if backup.store.place == archive.place {
        return refuse("that is the object store itself".into(), "back up to another place");
    }
    backup.store.try_writing().await?;
    let installations = backup.store.instances().await?;
    let is_foreign = match installations.as_slice() {
        [] => !backup.files().await?.is_empty(),
        installations => installations != [installation.id],
    };
    if is_foreign {
        let detail = format!("{} holds other files, or another installation's", backup.store.place);
        return refuse(detail, "choose an empty place");
    }
    // Recipients that cannot be used together must not be written down.
    backup.encrypted_hash_key()?;
    backup.claim_for_recipients().await?;
    backup.store.mark_for(installation.id).await
}

/// Deletes snapshots before their files, so that none is left without them. A snapshot that lacks
/// the organizations' rows does not count as kept.
async fn prune(backup: &BackupStore, keep: NonZeroUsize) -> Result<()> {
    let mut needed = HashSet::new();
    let mut kept = 0;
    for name in backup.snapshots().await?.iter().rev() {
        if kept == keep.get() {
            backup.remove(name).await?;
            continue;
        }
        let (_, snapshot) = backup.snapshot(Some(name)).await?;
        kept += usize::from(snapshot.require_tenants(name).is_ok());
        needed.extend(backup.files_of(&snapshot).await?);
    }
    let files = backup.files().await?;
    let delete = async |name: &String| backup.store.delete(name).await.map(|()| true);
    find_failures(files.iter().filter(|name| !needed.contains(*name)), delete).await.map(drop)
}
