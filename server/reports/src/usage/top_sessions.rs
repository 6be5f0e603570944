//! Finds the session under which a report by session lists each subagent.

use std::collections::HashMap;

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

/// Bounds the climb, whatever transcripts claim about their parents.
const MAX_DEPTH: i32 = 32;

pub struct TopSession {
    pub short_id: String,
    pub title: Option<String>,
}

/// For each of these visible sessions, its highest ancestor that the caller may see, or else itself.
pub async fn of(
    tx: &mut TenantTx,
    caller: &Caller,
    sessions: &[SessionId],
) -> Result<HashMap<SessionId, TopSession>> {
    if sessions.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = sqlx::query!(
        r#"with recursive ancestors as (
               select id as start, 0 as depth, parent_id, short_id, coalesce(title, intent) as title
               from sessions where id = any($1)
               union all
               select a.start, a.depth + 1, s.parent_id, s.short_id, coalesce(s.title, s.intent)
               from ancestors a join sessions s on s.id = a.parent_id
               where a.depth < $3
               and (s.visibility = 'organization' or may_see($2, s.visibility, s.trust_group, s.teams))
           )
           select distinct on (start) start as "start!: SessionId", short_id as "short_id!", title
           from ancestors order by start, depth desc"#,
        sessions as _,
        caller.viewer.group.0,
        MAX_DEPTH,
    )
    .fetch_all(tx.conn())
    .await?;
    let entries = rows
        .into_iter()
        .map(|row| (row.start, TopSession { short_id: row.short_id, title: row.title }));
    Ok(entries.collect())
}
