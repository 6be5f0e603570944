//! Collects the commits of a session's subagents, which count as its own.

use std::collections::HashMap;

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_transcript::CommitList;

use crate::summary::Summary;

/// For each of `parents`, the commits of the subagents below it that the caller may see.
pub async fn load(
    tx: &mut TenantTx,
    caller: &Caller,
    parents: &[SessionId],
) -> Result<HashMap<SessionId, CommitList>> {
    let mut found = HashMap::<_, CommitList>::new();
    if parents.is_empty() {
        return Ok(found);
    }
    let rows = sqlx::query!(
        r#"with recursive tree as (
               select top, top as id, null::timestamptz as started_at from unnest($2::bigint[]) top
               union
               select tree.top, child.id, child.started_at from tree cross join lateral (
                   select id, started_at from sessions c
                   where parent_id = tree.id and may_see($1, c.visibility, c.trust_group, c.teams)
                   offset 0
               ) child
           )
           select top as "top!: SessionId", (select summary from digests where session_id = tree.id)
           from tree where id <> top order by started_at, id"#,
        caller.viewer.group.0,
        parents as _,
    );
    for row in rows.fetch_all(tx.conn()).await? {
        if let Some(summary) = row.summary.as_deref().and_then(Summary::decode) {
            found.entry(row.top).or_default().merge(&summary.digest.all_commits());
        }
    }
    Ok(found)
}
