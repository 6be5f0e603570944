//! Removes what this crate keeps of erased or redacted sessions, and of a deleted organization.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

use crate::repos::claims;

/// Deletes everything but the sessions' own rows, which stay as tombstones.
pub async fn sessions(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    claims::withdraw(tx, sessions).await?;
    sqlx::query!(
        "with directories as (delete from places where session_id = any($1)),
              reports as (delete from presences where session_id = any($1)),
              parts as (update sessions set joined_offset = null where joined_to = any($1))
         delete from named_paths where session_id = any($1)",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Clears the text that a parse took from the transcripts. The next parse fills it in again.
pub async fn parsed_text(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    claims::withdraw(tx, sessions).await?;
    sqlx::query!(
        "with cleared as (
             update named_paths set paths = '{}', searched = '{}', is_complete = false
             where session_id = any($1)
         )
         update sessions set title = null, intent = null, branches = '{}', tools = '{}'
         where id = any($1)",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Deletes all of the organization's sessions, and with them every row that refers to one.
pub async fn organization(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("delete from sessions where org_id = current_org()").execute(tx.conn()).await?;
    Ok(())
}
