//! The session that made a request. Searches leave it out, since its agent has seen all of it.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::presence::CallingSession;
use rookery_protocol::query::Filters;

use crate::lineage;

/// The family of the calling session: its top session and all the subagents below that.
#[derive(Default)]
pub struct LeftOut {
    pub sessions: Vec<SessionId>,
    /// The short id of the top session.
    pub address: Option<String>,
}

/// The calling session, which is always one of the caller's own. A subagent that has not been
/// uploaded yet counts as its parent.
pub async fn session(tx: &mut TenantTx, caller: &Caller) -> Result<Option<SessionId>> {
    let Some(CallingSession { agent, session_id, subagent_id }) = &caller.session else {
        return Ok(None);
    };
    let query = sqlx::query_scalar!(
        "select id from sessions
         where org_id = current_org() and owner_id = $1
         and (native_id = $3 or (native_id = $4 and within in ('', $3)) or short_id = $3)
         and agent = coalesce($2, agent) and may_see($5, visibility, trust_group, teams)
         order by native_id is distinct from $4, within limit 1",
        caller.user.0,
        agent as _,
        session_id,
        subagent_id.as_deref(),
        caller.viewer.group.0,
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// Nothing is left out when the caller asks to be included, or names the sessions to look in.
pub async fn left_out(tx: &mut TenantTx, caller: &Caller, filters: &Filters) -> Result<LeftOut> {
    if filters.include_self || !filters.session.is_empty() {
        return Ok(LeftOut::default());
    }
    let Some(own) = session(tx, caller).await? else { return Ok(LeftOut::default()) };
    let top_native_id = caller.session.as_ref().map(|calling| calling.session_id.as_str());
    let family = lineage::family(tx, own, top_native_id).await?;
    Ok(LeftOut {
        sessions: family.iter().map(|member| member.id).collect(),
        address: family.into_iter().next().map(|top| top.short_id),
    })
}
