//! Copies the database and its objects, as they were at one moment, into a backup.

use std::collections::HashSet;

use rookery_archive::store::Store;
use rookery_common::error::Result;
use rookery_common::ids::ObjectId;
use rookery_db::{Maintenance, Time, schema};
use rookery_protocol::Code;
use serde::Serialize;
use uuid::Uuid;

use crate::backup_store::BackupStore;
use crate::snapshot::{ENCRYPTED_FORMAT, Object, PLAIN_FORMAT, Snapshot};
use crate::{DamagedFiles, counts, describe_damage, find_failures, tables, verify};

const OBJECTS_PER_PART: usize = 100_000;

#[derive(Serialize)]
pub struct BackupReport {
    pub snapshot: String,
    pub objects: u64,
    pub copied: u64,
    /// These are damaged in the object store, so the backup lacks them.
    pub damaged: DamagedFiles,
}

pub struct SnapshotWriter<'a> {
    archive: &'a Store,
    backup: &'a BackupStore,
    instance: Uuid,
    /// The files that the backup already has.
    existing: HashSet<String>,
    copied: u64,
    /// The files that an earlier attempt could not read.
    failed_before: HashSet<String>,
}

impl<'a> SnapshotWriter<'a> {
    pub async fn new(archive: &'a Store, backup: &'a BackupStore, instance: Uuid) -> Result<Self> {
        let existing = backup.files().await?.into_iter().collect();
        Ok(Self { archive, backup, instance, existing, copied: 0, failed_before: HashSet::new() })
    }

    /// Returns `None` if it must be tried again, as when an erasure deleted an object meanwhile. An
    /// object that the next attempt still needs and cannot read is reported as damaged.
    pub async fn attempt(&mut self, connection: &mut Maintenance) -> Result<Option<BackupReport>> {
        let mut tx = connection.snapshot().await?;
        let Time(made_at) =
            sqlx::query_scalar!(r#"select now() as "now!""#).fetch_one(&mut *tx).await?;
        let objects = sqlx::query_as!(
            Object,
            r#"select org_id, object as "object!: ObjectId", length from chunks
               where object is not null
               order by created_at, object"#
        )
        .fetch_all(&mut *tx)
        .await?;
        let damaged = self.copy_new(&objects).await?;
        if !damaged.iter().all(|name| self.failed_before.contains(name)) {
            self.failed_before.extend(damaged);
            return Ok(None);
        }
        let mut snapshot = Snapshot {
            format: if self.backup.is_encrypted() { ENCRYPTED_FORMAT } else { PLAIN_FORMAT },
            version: env!("CARGO_PKG_VERSION").into(),
            schema: schema::version(&mut tx).await?,
            instance: self.instance,
            made_at,
            hash_key: self.backup.encrypted_hash_key()?,
            tables: tables::dump(&mut tx, self.backup, &self.existing).await?,
            sequences: tables::sequences(&mut tx).await?,
            objects: Vec::new(),
        };
        counts::check(&mut tx, &snapshot.tables).await?;
        tx.commit().await?;
        for batch in objects.chunks(OBJECTS_PER_PART) {
            snapshot.objects.push(self.backup.put_list(batch).await?);
        }
        if !self.verify_parts(&snapshot).await? {
            return Ok(None);
        }
        self.backup.save_notes(self.archive).await?;
        let snapshot = self.backup.add(&snapshot).await?;
        Ok(Some(BackupReport {
            snapshot,
            objects: objects.len() as u64,
            copied: self.copied,
            damaged,
        }))
    }

    /// Returns false if a part must be written again, as when one shared with an earlier snapshot is damaged.
    async fn verify_parts(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let mut damaged = Vec::new();
        if self.backup.is_encrypted() {
            // Without a secret key, it can only see that they are there.
            let stored: HashSet<String> = self.backup.files().await?.into_iter().collect();
            let parts = snapshot.tables.iter().flat_map(|table| &table.parts);
            let names = parts.map(|part| self.backup.part_name(part));
            damaged.extend(names.filter(|name| !stored.contains(name)));
        } else {
            damaged = verify::damaged_parts(self.backup, &snapshot.tables).await?;
        }
        if damaged.iter().any(|name| self.failed_before.contains(name)) {
            let hint = "check the disk or bucket that holds it; no snapshot was added or pruned";
            return Err(Code::Io.because(describe_damage(&damaged, "the backup"), hint).into());
        }
        self.existing.retain(|name| !damaged.contains(name));
        let is_whole = damaged.is_empty();
        self.failed_before.extend(damaged);
        Ok(is_whole)
    }

    async fn copy_new(&mut self, objects: &[Object]) -> Result<DamagedFiles> {
        let new: Vec<_> = objects
            .iter()
            .filter(|object| self.existing.insert(self.backup.object_name(object)))
            .collect();
        let copy = async |object: &Object| {
            let frame = self.archive.get(&object.name_in_archive()).await?;
            let Some(frame) = object.check(frame).await? else { return Ok(false) };
            self.backup.put_object(object, frame).await.map(|()| true)
        };
        let failed = find_failures(new.iter().copied(), copy).await?;
        self.copied += (new.len() - failed.len()) as u64;
        for object in &failed {
            self.existing.remove(&self.backup.object_name(object));
        }
        Ok(failed.iter().map(|object| object.name_in_archive()).collect())
    }
}
