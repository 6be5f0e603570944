//! A copy of the keys by which devices know the server, since a plain backup leaves them out.

use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_db::Db;
use serde_json::Value;

use super::notes::Record;

const NAME: &str = "keys";

pub async fn save(db: &Db, objects: &Objects) -> Result<()> {
    let query = sqlx::query_scalar(
        "select to_jsonb(keys) from (
             select signing_key, former_signing_key, rotation_keys, certificate, certificate_key from instance
         ) keys",
    );
    let keys: Value = query.fetch_one(db.outside_tenants()).await?;
    Record::open(db, objects.store().await?).await?.put(NAME, &keys).await
}

/// Leaves the database as it is if the record has no copy.
pub async fn restore(db: &Db, record: &Record<'_>) -> Result<()> {
    let Some(keys) = record.get::<Value>(NAME).await? else { return Ok(()) };
    let restore = sqlx::query(
        "update instance set (signing_key, former_signing_key, rotation_keys, certificate, certificate_key) = (
             select signing_key, former_signing_key, rotation_keys, certificate, certificate_key
             from jsonb_populate_record(null::instance, $1))",
    );
    restore.bind(keys).execute(db.outside_tenants()).await?;
    Ok(())
}

/// Whether a restored database lacks the key that its devices know the server by.
pub async fn are_lost(db: &Db) -> Result<bool> {
    let query =
        sqlx::query_scalar("select signing_key is null and public_key is not null from instance");
    Ok(query.fetch_one(db.outside_tenants()).await?)
}
