//! Copies the keys by which devices know the server into the access record, since a backup that is
//! not encrypted leaves them out.

use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_db::{Db, instance_backup};
use serde_json::Value;

use super::notes::AccessRecord;

const NAME: &str = "keys";

pub async fn save(db: &Db, objects: &Objects) -> Result<()> {
    let keys = instance_backup::server_keys(db).await?;
    AccessRecord::open(db, objects.store().await?).await?.put(NAME, &keys).await
}

/// Leaves the database as it is if the record has no copy.
pub async fn restore(db: &Db, record: &AccessRecord<'_>) -> Result<()> {
    let Some(keys) = record.get::<Value>(NAME).await? else { return Ok(()) };
    instance_backup::set_server_keys(db, &keys).await
}

/// Whether a restored database lacks the key that its devices know the server by.
pub async fn are_lost(db: &Db) -> Result<bool> {
    let are_lost = sqlx::query_scalar!(
        r#"select signing_key is null and public_key is not null as "are_lost!" from instance"#
    );
    Ok(are_lost.fetch_one(db.outside_tenants()).await?)
}
