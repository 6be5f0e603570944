//! Applies the migrations, and tells which version the schema is at.

use std::sync::LazyLock;

use rookery_common::error::{Error, Result};
use rookery_protocol::Code;
use sqlx::PgConnection;
use sqlx::migrate::{MigrateError, Migrator};

/// sqlx's own lock is off, because it belongs to a connection and a pooler does not keep that on
/// one backend.
static MIGRATOR: LazyLock<Migrator> = LazyLock::new(|| {
    let mut migrator = sqlx::migrate!("../../migrations");
    migrator.set_locking(false);
    migrator
});

/// The SQL of every migration, oldest first.
pub fn scripts() -> impl Iterator<Item = &'static str> {
    MIGRATOR.iter().map(|migration| migration.sql.as_str())
}

pub fn newest() -> i64 {
    MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0)
}

/// Returns the latest applied migration, or 0 for a database that Rookery has not used.
pub async fn version(connection: &mut PgConnection) -> Result<i64> {
    let is_used =
        sqlx::query_scalar!(r#"select to_regclass('_sqlx_migrations') is not null as "is_used!""#);
    if !is_used.fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    #[expect(clippy::disallowed_methods, reason = "no migration creates sqlx's own table")]
    let latest = sqlx::query_scalar("select coalesce(max(version), 0) from _sqlx_migrations");
    Ok(latest.fetch_one(connection).await?)
}

/// Migrates up to `version`, or to the newest, inside the caller's transaction.
pub async fn migrate(tx: &mut PgConnection, version: Option<i64>) -> Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(0, 0)").execute(&mut *tx).await?;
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
