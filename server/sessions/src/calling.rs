//! The session that is asking. What it holds, its agent has already seen.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::presence::CallingSession;
use rookery_protocol::query::Filters;

/// One conversation: a top session and all its subagents.
#[derive(Default)]
pub struct LeftOut {
    pub sessions: Vec<SessionId>,
    /// The short id of the top one.
    pub address: Option<String>,
}

/// Only ever one of the caller's own. A subagent that has not been uploaded yet is its parent.
pub async fn session(tx: &mut TenantTx, caller: &Caller) -> Result<Option<SessionId>> {
    let Some(CallingSession { agent, session_id, subagent_id }) = &caller.session else {
        return Ok(None);
    };
    let query = sqlx::query_scalar(
        "select id from sessions where org_id = current_org() and owner_id = $1
         and (native_id = $3 or (native_id = $4 and within in ('', $3)) or short_id = $3)
         and agent = coalesce($2, agent) and may_see($5, visibility, trust_group, teams)
         order by native_id is distinct from $4, within limit 1",
    );
    let query = query
        .bind(caller.user)
        .bind(agent.map(|it| it.as_str()))
        .bind(session_id)
        .bind(subagent_id)
        .bind(caller.viewer.group);
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// Nothing is left out when the caller asks for it, or names the sessions to look in.
pub async fn left_out(tx: &mut TenantTx, caller: &Caller, filters: &Filters) -> Result<LeftOut> {
    if filters.include_self || !filters.session.is_empty() {
        return Ok(LeftOut::default());
    }
    let Some(own) = session(tx, caller).await? else { return Ok(LeftOut::default()) };
    // A subagent has no `parent_id` until it is parsed, but it or its caller names the top session.
    let query = sqlx::query_as::<_, (SessionId, String)>(
        "with recursive kin (id, parent_id, short_id) as (
             select id, parent_id, short_id from sessions where id = any(array[$1, (
                 select top.id from sessions own join sessions top using (org_id, owner_id, agent)
                 where own.id = $1 and top.native_id in (own.within, $2) and top.within = '' limit 1
             )])
             union
             select s.id, s.parent_id, s.short_id from kin cross join lateral (
                 select id, parent_id, short_id from sessions
                 where id = kin.parent_id or parent_id = kin.id offset 0
             ) s
         )
         select id, short_id from kin order by parent_id nulls first, id = $1",
    );
    let query = query.bind(own).bind(caller.session.as_ref().map(|it| &it.session_id));
    let (sessions, addresses): (Vec<SessionId>, Vec<String>) =
        query.fetch_all(tx.conn()).await?.into_iter().unzip();
    Ok(LeftOut { sessions, address: addresses.into_iter().next() })
}
