//! Looks up the flow that a call is about, and what the rules need to know of its caller.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::flow::calls::Workspace;
use rookery_protocol::flow::{Flow, Worker};
use rookery_protocol::identity::Scope;
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, Problem};
use rookery_sessions::register;

use crate::machine::access::{Access, not_found};
use crate::store::StoredFlow;

const MAX_FAILURE_BYTES: usize = 8192;

/// Finds and locks the flow that `id` names, or else the workspace's newest.
pub async fn flow(
    tx: &mut TenantTx,
    caller: &Caller,
    id: Option<&str>,
    workspace: Option<&Workspace>,
) -> Result<Option<StoredFlow>> {
    workspace.map(check_storable).transpose()?;
    match (id, workspace) {
        (Some(id), _) => {
            let stored = StoredFlow::named(tx, caller.viewer.group, id).await?;
            Ok(Some(stored.ok_or_else(|| not_found(id))?))
        }
        (None, Some(workspace)) => {
            StoredFlow::latest(tx, caller.any_device()?, &workspace.id).await
        }
        (None, None) => Err(Code::BadRequest
            .because("Flow needs a git worktree, and this is none", "work in one, or name a flow")
            .into()),
    }
}

fn check_storable(workspace: &Workspace) -> Result<(), Problem> {
    let Workspace { id, place, digest, failure, head, .. } = workspace;
    let mut names = [id].into_iter().chain(digest).chain(head);
    let is_storable = names.all(|name| register::is_storable(name, MAX_NAME_BYTES))
        && failure.as_ref().is_none_or(|failure| failure.len() < MAX_FAILURE_BYTES)
        && register::are_storable(std::slice::from_ref(place));
    if is_storable {
        return Ok(());
    }
    Err(Code::BadRequest.because("the workspace is malformed", "send short ids and plain paths"))
}

/// A flow that the caller may not see is refused as one that does not exist.
pub async fn access(
    tx: &mut TenantTx,
    caller: &Caller,
    stored: &StoredFlow,
    flow: Option<&Flow>,
) -> Result<Access> {
    if stored.trust_group == caller.viewer.group {
        return Ok(Access::Owner);
    }
    let message = flow.and_then(|flow| flow.runs.last()?.review.as_ref()?.message.as_deref());
    let was_sent_review = sqlx::query_scalar!(
        r#"select exists (
               select from mail m
               where id = $1 and recipient_id = $2 and holds_mail($3, m)
                 and state in ('queued', 'delivered', 'read')
           ) as "exists!""#,
        message,
        caller.user.0,
        caller.viewer.group.0,
    )
    .fetch_one(tx.conn())
    .await?;
    let access = Access::of_other(was_sent_review, stored.is_visible, caller.has(Scope::Read));
    Ok(access.ok_or_else(|| not_found(&stored.short_id))?)
}

/// The caller's workspace, if it is the flow's own worktree on the flow's own device.
pub fn own_workspace<'a>(
    caller: &Caller,
    stored: &StoredFlow,
    workspace: Option<&'a Workspace>,
) -> Option<&'a Workspace> {
    let is_own_device = caller.any_device().is_ok_and(|device| device.id == stored.device_id);
    workspace.filter(|workspace| is_own_device && workspace.id == stored.worktree)
}

/// Names the caller as a flow records those who work on it.
pub async fn worker(
    tx: &mut TenantTx,
    caller: &Caller,
    session: Option<SessionId>,
) -> Result<Worker> {
    let row = sqlx::query!(
        r#"select u.email as "email!", s.short_id as "short_id?", s.agent as "agent?: String"
           from users u left join sessions s on s.id = $2
           where u.id = $1"#,
        caller.user.0,
        session.map(|session| session.0),
    )
    .fetch_one(tx.conn())
    .await?;
    let agent = row.agent.and_then(|agent| agent.parse().ok());
    Ok(Worker { user: row.email, session: row.short_id, agent })
}
