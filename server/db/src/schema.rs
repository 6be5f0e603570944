//! The schema's versions.

use std::sync::LazyLock;

use rookery_common::error::{Error, Result};
use rookery_protocol::Code;
use sqlx::PgConnection;
use sqlx::migrate::{MigrateError, Migrator};

/// Its own lock belongs to a connection, which a pooler does not keep on one backend.
static MIGRATOR: LazyLock<Migrator> = LazyLock::new(|| {
    let mut migrator = sqlx::migrate!("../../migrations");
    migrator.set_locking(false);
    migrator
});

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

/// Up to a version, or to the newest, inside the caller's transaction.
pub async fn migrate(tx: &mut PgConnection, version: Option<i64>) -> Result<()> {
    sqlx::query("select pg_advisory_xact_lock(0, 0)").execute(&mut *tx).await?;
    MIGRATOR.run_direct(version, tx, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => Code::BadConfiguration
            .because(
                "the database was written by a newer Rookery",
                "run that version, or restore a backup made before the upgrade",
            )
            .into(),
        error => Error::Database(error.into()),
    })
}
