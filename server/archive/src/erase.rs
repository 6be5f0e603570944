//! Removes the archived bytes of erased sessions.

use rookery_common::error::Result;
use rookery_common::ids::{ObjectId, SessionId};
use rookery_db::TenantTx;

/// Returns the objects that held the bytes. The caller deletes them after it has committed.
pub async fn sessions(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<Vec<ObjectId>> {
    // This locks the sources first, so no compaction or redaction can add a chunk after the deletion.
    reset_sources(tx, sessions).await?;
    let objects = sqlx::query_scalar!(
        r#"with deleted as (
               delete from chunks
               where source_id in (select id from sources where session_id = any($1))
               returning object
           )
           select object as "object!: ObjectId" from deleted where object is not null"#,
        sessions as _,
    );
    Ok(objects.fetch_all(tx.conn()).await?)
}

/// A source keeps its position, so that its device is not asked for the bytes again. A device that
/// withdrew the session starts over instead, once its rule is gone.
async fn reset_sources(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "update sources f
         set path = '', length = 0, discarded_bytes = 0,
             skipped_bytes = case when s.withdrawn_on = f.device_id then 0 else f.length + f.skipped_bytes end,
             generation = case when s.withdrawn_on = f.device_id then 0 else f.generation end,
             pruned_generation = case when s.withdrawn_on = f.device_id then 1 else f.generation end,
             proof = case when s.withdrawn_on = f.device_id then '' else f.proof end,
             is_in_erased_part = f.role = 'transcript'
                 and coalesce(coalesce(f.last_record_at, f.modified_at) < s.erased_through, true)
         from sessions s
         where s.id = f.session_id and f.session_id = any($1)",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
