//! Sources. A source is one file of a session on one device.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

/// Notes that the next bytes of the session's transcripts will repeat records that were erased.
pub async fn expect_erased_records(tx: &mut TenantTx, session: SessionId) -> Result<()> {
    sqlx::query!(
        "update sources set is_in_erased_part = true where session_id = $1 and role = 'transcript'",
        session.0,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
