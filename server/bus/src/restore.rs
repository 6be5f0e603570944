//! Prepares the bus in a database that was just loaded from a backup.

use rookery_common::error::Result;
use sqlx::PgConnection;

/// Moves the sequence of delivery tickets past any that devices saw after the snapshot was made.
/// It runs before the database is migrated, so it must work on every earlier schema.
pub async fn skip_used_tickets(connection: &mut PgConnection) -> Result<()> {
    sqlx::query!(
        "select setval('mail_tickets',
             greatest(nextval('mail_tickets'), (extract(epoch from now()) * 1000)::bigint))"
    )
    .fetch_one(connection)
    .await?;
    Ok(())
}
