//! Reads a snapshot through. It needs no database.

use rookery_archive::store::Store;
use rookery_common::error::Result;
use serde::Serialize;

use crate::backup_store::BackupStore;
use crate::encryption::Identities;
use crate::snapshot::{Object, Table, count_rows};
use crate::{Damage, failing};

#[derive(Serialize)]
pub struct Checked {
    pub snapshot: String,
    /// All that the backup has, oldest first.
    pub snapshots: Vec<String>,
    pub objects: u64,
    pub damaged: Damage,
}

pub async fn verify(store: Store, identities: Identities, name: Option<&str>) -> Result<Checked> {
    let (shelf, name, snapshot) = BackupStore::for_reading(store, identities, name).await?;
    let mut damaged = damaged_parts(&shelf, &snapshot.tables).await?;
    let objects = shelf.objects_of(&snapshot).await?;
    let reads = async |object: &Object| Ok(shelf.object(object).await?.is_some());
    damaged.extend(failing(&objects, reads).await?.iter().map(|object| shelf.object_name(object)));
    Ok(Checked {
        snapshot: name,
        snapshots: shelf.snapshots().await?,
        objects: objects.len() as u64,
        damaged,
    })
}

/// The parts that do not read, and the tables whose parts do not add up to their count of rows.
pub async fn damaged_parts(shelf: &BackupStore, tables: &[Table]) -> Result<Damage> {
    let mut damaged = Vec::new();
    for table in tables {
        let known = damaged.len();
        let mut rows = 0;
        for part in &table.parts {
            match shelf.part(part).await? {
                Some(copied) => rows += count_rows(&copied),
                None => damaged.push(shelf.part_name(part)),
            }
        }
        if damaged.len() == known && table.rows.is_some_and(|counted| counted != rows) {
            damaged.push(format!("a part of the table {}", table.name));
        }
    }
    Ok(damaged)
}
