//! Facts about a session that every way of reading it shows beside the messages.

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

/// Maps the harness's id of each of these subagents to its address.
pub async fn subagent_addresses(
    tx: &mut TenantTx,
    addresses: &[String],
) -> Result<HashMap<String, String>> {
    let rows = sqlx::query!(
        "select native_id, short_id from sessions where org_id = current_org() and short_id = any($1)",
        addresses,
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(rows.into_iter().map(|row| (row.native_id, row.short_id)).collect())
}

/// Warns that messages may be missing, if parsing has failed or has not happened yet.
pub async fn parsing_warning(tx: &mut TenantTx, session: SessionId) -> Result<Option<String>> {
    let is_quarantined = sqlx::query_scalar!(
        r#"select quarantined_at is not null as "is_quarantined!"
           from jobs
           where session_id = $1
             and (quarantined_at is not null or failure is not null
                  or not exists (select from digests where session_id = $1))"#,
        session.0,
    )
    .fetch_optional(tx.conn())
    .await?;
    Ok(is_quarantined.map(|is_quarantined| match is_quarantined {
        true => "incomplete: this session is quarantined, so messages may be missing; `raw` has its bytes".into(),
        false => "incomplete: this session waits to be parsed, so messages may be missing".into(),
    }))
}
