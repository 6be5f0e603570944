//! Clears a session's clues before it is parsed again from its start.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

pub async fn delete_clues(tx: &mut TenantTx, session: SessionId) -> Result<()> {
    sqlx::query!("delete from clues where session_id = $1", session.0).execute(tx.conn()).await?;
    Ok(())
}
