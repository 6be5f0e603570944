//! The schema's versions.

use rookery_protocol::Code;
use sqlx::PgConnection;
use sqlx::migrate::{MigrateError, Migrator};

use crate::error::{Error, Result};

static MIGRATOR: Migrator = sqlx::migrate!("../migrations");

pub fn newest() -> i64 {
    MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0)
}

/// 0 for a database that Rookery has not used.
pub async fn version(connection: &mut PgConnection) -> Result<i64> {
    let is_used = sqlx::query_scalar("select to_regclass('_sqlx_migrations') is not null");
    if !is_used.fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    let latest = sqlx::query_scalar("select coalesce(max(version), 0) from _sqlx_migrations");
    Ok(latest.fetch_one(connection).await?)
}

/// Up to a version, or to the newest.
pub async fn migrate(connection: &mut PgConnection, version: Option<i64>) -> Result<()> {
    MIGRATOR.run_direct(version, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => Code::BadConfiguration
            .because(
                "the database was written by a newer Rookery",
                "run that version, or restore a backup made before the upgrade",
            )
            .into(),
        error => Error::Database(error.into()),
    })
}
