//! Puts jobs that failed too often back into the queue.

use rookery_common::error::Result;
use rookery_db::TenantTx;

use crate::CHANNEL;

pub struct ReleasedSession {
    pub short_id: String,
    pub native_id: String,
}

/// Gives a fresh set of attempts to the sessions with these short ids or harness ids, or with
/// `None` to all that are in quarantine.
pub async fn release(tx: &mut TenantTx, names: Option<&[String]>) -> Result<Vec<ReleasedSession>> {
    let rows = sqlx::query!(
        "update jobs j set quarantined_at = null, attempts = 0, run_at = now()
         from sessions s
         where s.id = j.session_id and j.org_id = current_org() and j.quarantined_at is not null
         and ($1 or s.short_id = any($2) or s.native_id = any($2))
         returning s.short_id, s.native_id, pg_notify($3, '')::text as notified",
        names.is_none(),
        names.unwrap_or_default(),
        CHANNEL,
    )
    .fetch_all(tx.conn())
    .await?;
    let sessions = rows
        .into_iter()
        .map(|row| ReleasedSession { short_id: row.short_id, native_id: row.native_id });
    Ok(sessions.collect())
}
