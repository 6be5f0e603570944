//! Reads a snapshot through. It needs no database.

use serde::Serialize;

use super::shelf::{Object, Part, Shelf};
use super::{Damage, failing};
use crate::error::Result;

#[derive(Serialize)]
pub struct Checked {
    pub snapshot: String,
    /// All that the backup has, oldest first.
    pub snapshots: Vec<String>,
    pub objects: u64,
    pub damaged: Damage,
}

pub async fn verify(shelf: &Shelf, name: Option<&str>) -> Result<Checked> {
    let (name, snapshot) = shelf.snapshot(name).await?;
    let part_reads = async |part: &Part| Ok(shelf.part(part).await?.is_some());
    let parts = failing(snapshot.parts(), part_reads).await?;
    let objects = shelf.objects_of(&snapshot).await?;
    let object_reads =
        async |object: &Object| Ok(object.read(&shelf.0, &object.name_on_shelf()).await?.is_some());
    let lost = failing(&objects, object_reads).await?;
    let damaged = parts.iter().map(|it| it.name()).chain(lost.iter().map(|it| it.name_on_shelf()));
    Ok(Checked {
        snapshot: name,
        snapshots: shelf.snapshots().await?,
        objects: objects.len() as u64,
        damaged: damaged.collect(),
    })
}
