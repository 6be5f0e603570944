//! Prepares the queue in a database that was just loaded from a backup.

use rookery_common::error::Result;
use sqlx::PgConnection;

/// Ends the leases of the servers that were running when the snapshot was made. It runs before the
/// database is migrated, so it must work on every earlier schema.
pub async fn clear_leases(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!("update jobs set lease = null, lease_holder = null, lease_until = null")
        .execute(connection)
        .await?;
    Ok(())
}
