//! The columns of `instance` that backups and restores write.

use rookery_common::error::Result;
use rookery_common::ids::random;
use sqlx::PgConnection;
use sqlx::types::JsonValue;

use crate::{Db, Time};

/// A backup does not migrate the database, so this must work on every earlier schema.
pub async fn mark_backed_up(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!("update instance set backed_up_at = now()").execute(connection).await?;
    Ok(())
}

/// Marks a database that was just loaded from a snapshot as having work left to do. It runs before
/// the database is migrated, so it must work on every earlier schema.
pub async fn begin_restore(connection: &mut PgConnection, snapshot_made_at: Time) -> Result<()> {
    sqlx::query!(
        "update instance set has_store = true, is_restored = true, backed_up_at = $1",
        snapshot_made_at as _,
    )
    .execute(connection)
    .await?;
    Ok(())
}

pub async fn is_restore_unfinished(db: &Db) -> Result<bool> {
    let is_restored = sqlx::query_scalar!("select is_restored from instance");
    Ok(is_restored.fetch_one(db.outside_tenants()).await?)
}

pub async fn finish_restore(db: &Db) -> Result<()> {
    sqlx::query!("update instance set is_restored = false").execute(db.outside_tenants()).await?;
    Ok(())
}

/// Starts a new, empty access record, because the record's folder is named after its key.
pub async fn replace_record_key(db: &Db) -> Result<()> {
    let key = random::<32>()?;
    sqlx::query!("update instance set record_key = $1", &key[..])
        .execute(db.outside_tenants())
        .await?;
    Ok(())
}

/// The keys by which devices know the server, as one JSON object. Its form is a stored format.
pub async fn server_keys(db: &Db) -> Result<JsonValue> {
    let keys = sqlx::query_scalar!(
        r#"select to_jsonb(keys) as "keys!"
           from (
               select signing_key, former_signing_key, rotation_keys, certificate, certificate_key
               from instance
           ) keys"#
    );
    Ok(keys.fetch_one(db.outside_tenants()).await?)
}

/// Stores what [`server_keys`] returned.
pub async fn set_server_keys(db: &Db, keys: &JsonValue) -> Result<()> {
    sqlx::query!(
        "update instance
         set (signing_key, former_signing_key, rotation_keys, certificate, certificate_key) = (
             select signing_key, former_signing_key, rotation_keys, certificate, certificate_key
             from jsonb_populate_record(null::instance, $1)
         )",
        keys,
    )
    .execute(db.outside_tenants())
    .await?;
    Ok(())
}
