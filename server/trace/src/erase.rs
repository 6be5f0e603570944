//! Removes the clues of sessions that are erased, redacted or parsed again.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

pub async fn sessions(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!("delete from clues where session_id = any($1)", sessions as _)
        .execute(tx.conn())
        .await?;
    Ok(())
}
