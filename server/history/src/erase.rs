//! Removes what was parsed from sessions that are erased or redacted.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

/// Deletes every row of these sessions.
pub async fn sessions(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    parsed_text(tx, sessions).await?;
    sqlx::query!(
        "with keys as (delete from message_keys where session_id = any($1)),
              days as (delete from daily_replies where session_id = any($1))
         delete from replies where session_id = any($1)",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Deletes the rows that hold text. Message numbers and token counts stay, so that addresses are
/// the same after the next parse.
pub async fn parsed_text(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "with summaries as (delete from digests where session_id = any($1)),
              parser_states as (
                  delete from parses where source_id in (select id from sources where session_id = any($1))
              )
         delete from blocks where session_id = any($1)",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
