//! Turns a query's filters into the sessions, kinds and times that the index may look in.

use std::time::Instant;

use jiff::Timestamp;
use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_index::{ScanBudget, Scope, Sessions};
use rookery_protocol::Kind;
use rookery_protocol::query::Filters;
use rookery_sessions::filters::{Period, push_session_filters};
use rookery_sessions::visible::select_visible;

pub async fn scope(
    tx: &mut TenantTx,
    caller: &Caller,
    filters: &Filters,
    left_out: &[SessionId],
    deadline: Instant,
) -> Result<Scope> {
    let period = Period::of(filters)?;
    let mut sql = select_visible("select s.id from sessions s", caller);
    let is_narrowed = push_session_filters(&mut sql, tx, caller, filters).await?;
    let listed = if is_narrowed {
        let mut included: Vec<SessionId> = sql.build_query_scalar().fetch_all(tx.conn()).await?;
        included.retain(|session| !left_out.contains(session));
        included
    } else {
        // Most sessions are open to all, so the rest make the shorter list.
        let mut excluded = sqlx::query_scalar!(
            "select s.id from sessions s
             where s.org_id = current_org() and s.visibility <> 'organization'
               and not may_see($1, s.visibility, s.trust_group, s.teams)",
            caller.viewer.group.0,
        )
        .fetch_all(tx.conn())
        .await?;
        excluded.extend(left_out);
        excluded
    };
    let listed = listed.into_iter().map(Into::into).collect();

    let by_default = |kind: &&Kind| filters.kind.is_empty() && **kind != Kind::Injected;
    let asked = |kind: &&Kind| {
        filters.kind.contains(kind) || (filters.include_injected && **kind == Kind::Injected)
    };
    let bound = |time: Option<Timestamp>, open| time.map_or(open, Timestamp::as_millisecond);
    Ok(Scope {
        sessions: if is_narrowed { Sessions::Only(listed) } else { Sessions::AllBut(listed) },
        kinds: Kind::ALL.iter().filter(|kind| by_default(kind) || asked(kind)).copied().collect(),
        tools: filters.tool.clone(),
        only_failed: false,
        time: bound(period.since, i64::MIN)..bound(period.until, i64::MAX),
        deadline,
        cores: ScanBudget::default(),
    })
}
