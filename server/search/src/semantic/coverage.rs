//! Reports how much of what a caller may see is embedded.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::sync::lock;
use rookery_db::TenantTx;
use rookery_protocol::answer::Coverage;

use super::store;
use crate::Searcher;

pub async fn report(searcher: &Searcher, caller: &Caller) -> Result<Coverage> {
    let Some(semantic) = &searcher.semantic else { return Ok(Coverage::default()) };
    let mut tx = searcher.db.snapshot(caller.org).await?;
    let reached = store::reached(&mut tx, semantic.models.id).await?;
    let sessions = changed_after(&mut tx, caller, 0).await?.len() as u64;
    let waiting = changed_after(&mut tx, caller, reached).await?.len() as u64;
    Ok(Coverage {
        model: Some(semantic.models.name.clone()),
        sessions,
        embedded: sessions.saturating_sub(waiting),
        failure: lock(&semantic.failures).get(&caller.org).cloned(),
    })
}

/// Lists the sessions that the caller may see and that changed after this counter.
pub(crate) async fn changed_after(
    tx: &mut TenantTx,
    caller: &Caller,
    counter: i64,
) -> Result<Vec<SessionId>> {
    let sessions = sqlx::query_scalar!(
        "select s.id from sessions s
         where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           and s.stamp > $2",
        caller.viewer.group.0,
        counter,
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(sessions)
}
