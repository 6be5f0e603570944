//! Which flow a call is about, and what its caller is to that flow.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::flow::calls::Workspace;
use rookery_protocol::flow::{Flow, Worker};
use rookery_protocol::identity::Scope;
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, Problem, text};
use rookery_sessions::register;

use crate::store::Stored;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Viewer,
    /// Another person, whom the active review was sent to.
    Guest,
    Owner,
}

pub fn missing(id: &str) -> Problem {
    Code::NotFound.because(
        format!("there is no flow `{}`", text::one_line(id, 80)),
        "list them with `rookery flow list`",
    )
}

pub fn outside_worktree() -> Problem {
    Code::WrongStep.because("this call was not made in the flow's git worktree", "make it there")
}

/// The one that is named, or else the workspace's newest.
pub async fn find(
    tx: &mut TenantTx,
    caller: &Caller,
    id: Option<&str>,
    workspace: Option<&Workspace>,
) -> Result<Option<Stored>> {
    if let Some(Workspace { id, place, digest, failure, head, .. }) = workspace {
        let names = [id].into_iter().chain(digest).chain(head);
        let is_usable = names.into_iter().all(|it| register::is_storable(it, MAX_NAME_BYTES))
            && failure.as_ref().is_none_or(|it| it.len() < 8192)
            && register::are_storable(std::slice::from_ref(place));
        if !is_usable {
            return Err(Code::BadRequest
                .because("the workspace is malformed", "send short ids and plain paths")
                .into());
        }
    }
    match (id, workspace) {
        (Some(id), _) => {
            Ok(Some(Stored::named(tx, caller.viewer.group, id).await?.ok_or_else(|| missing(id))?))
        }
        (None, Some(workspace)) => Stored::latest(tx, caller.any_device()?, &workspace.id).await,
        (None, None) => Err(Code::BadRequest
            .because("Flow needs a git worktree, and this is none", "work in one, or name a flow")
            .into()),
    }
}

/// What the caller may not see answers as what does not exist.
pub async fn of(
    tx: &mut TenantTx,
    caller: &Caller,
    stored: &Stored,
    flow: Option<&Flow>,
) -> Result<Access> {
    if stored.trust_group == caller.viewer.group {
        return Ok(Access::Owner);
    }
    let message = flow.and_then(|it| it.runs.last()?.review.as_ref()?.message.as_ref());
    let was_asked = sqlx::query_scalar(
        "select exists (select from mail m where id = $1 and recipient_id = $2 and holds_mail($3, m)
             and state in ('queued', 'delivered', 'read'))",
    );
    let was_asked = was_asked.bind(message).bind(caller.user).bind(caller.viewer.group);
    if was_asked.fetch_one(tx.conn()).await? {
        Ok(Access::Guest)
    } else if stored.is_visible && caller.has(Scope::Read) {
        Ok(Access::Viewer)
    } else {
        Err(missing(&stored.short_id).into())
    }
}

/// The workspace, if it is the flow's own.
pub fn at_home<'a>(
    caller: &Caller,
    stored: &Stored,
    workspace: Option<&'a Workspace>,
) -> Option<&'a Workspace> {
    let is_its_device = caller.any_device().is_ok_and(|it| it.id == stored.device_id);
    workspace.filter(|it| is_its_device && it.id == stored.worktree)
}

pub fn digest(at_home: Option<&Workspace>) -> Result<String, Problem> {
    let Workspace { digest, failure, .. } = at_home.ok_or_else(outside_worktree)?;
    let why = failure.as_deref().unwrap_or("none was given");
    digest.clone().ok_or_else(|| {
        Code::BadRequest
            .because(format!("the workspace has no digest: {why}"), "mend that, and call again")
    })
}

pub async fn worker(
    tx: &mut TenantTx,
    caller: &Caller,
    session: Option<SessionId>,
) -> Result<Worker> {
    let query = sqlx::query_as(
        "select u.email, s.short_id, s.agent from users u left join sessions s on s.id = $2 where u.id = $1",
    );
    let (user, session, agent): (_, _, Option<String>) =
        query.bind(caller.user).bind(session).fetch_one(tx.conn()).await?;
    Ok(Worker { user, session, agent: agent.and_then(|it| it.parse().ok()) })
}
