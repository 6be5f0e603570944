//! Checks that every file of a snapshot can be read. It needs no database.

use rookery_archive::store::Store;
use rookery_common::error::Result;
use serde::Serialize;

use crate::backup_store::BackupStore;
use crate::encryption::Identities;
use crate::snapshot::{Object, Table, count_rows};
use crate::{DamagedFiles, find_failures};

#[derive(Serialize)]
pub struct VerifyReport {
    pub snapshot: String,
    /// All of the backup's snapshots, oldest first.
    pub snapshots: Vec<String>,
    pub objects: u64,
    pub damaged: DamagedFiles,
}

pub async fn verify(
    store: Store,
    identities: Identities,
    name: Option<&str>,
) -> Result<VerifyReport> {
    let (backup, name, snapshot) = BackupStore::for_reading(store, identities, name).await?;
    let mut damaged = damaged_parts(&backup, &snapshot.tables).await?;
    let objects = backup.objects_of(&snapshot).await?;
    let is_readable = async |object: &Object| Ok(backup.object(object).await?.is_some());
    damaged.extend(
        find_failures(&objects, is_readable).await?.iter().map(|object| backup.object_name(object)),
    );
    Ok(VerifyReport {
        snapshot: name,
        snapshots: backup.snapshots().await?,
        objects: objects.len() as u64,
        damaged,
    })
}

/// The parts that cannot be read, and the tables whose parts do not add up to their count of rows.
pub async fn damaged_parts(backup: &BackupStore, tables: &[Table]) -> Result<DamagedFiles> {
    let mut damaged = Vec::new();
    for table in tables {
        let known = damaged.len();
        let mut rows = 0;
        for part in &table.parts {
            match backup.part(part).await? {
                Some(copied) => rows += count_rows(&copied),
                None => damaged.push(backup.part_name(part)),
            }
        }
        if damaged.len() == known && table.rows.is_some_and(|counted| counted != rows) {
            damaged.push(format!("a part of the table {}", table.name));
        }
    }
    Ok(damaged)
}
