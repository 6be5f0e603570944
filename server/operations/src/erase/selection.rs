//! Finds the sessions that an erasure covers.

use rookery_accounts::{policy, users};
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::Code;
use rookery_protocol::policy::Policy;

/// What an admin can erase.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// One session. The id must be whole, so that an admin cannot explore private sessions by prefix.
    Session(&'a str),
    /// All sessions of the person with this email address.
    Person(&'a str),
    /// The sessions that policy hides, which would otherwise be erased after a week.
    Hidden,
}

impl Selection<'_> {
    pub(super) async fn sessions(self, tx: &mut TenantTx) -> Result<Vec<SessionId>> {
        match self {
            Self::Session(id) => Ok(vec![with_whole_id(tx, id).await?]),
            Self::Person(email) => owned_by(tx, email).await,
            Self::Hidden => hidden(tx).await,
        }
    }
}

async fn with_whole_id(tx: &mut TenantTx, id: &str) -> Result<SessionId> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions
         where org_id = current_org() and $1 in (short_id, native_id) and erased_at is null",
        without_nul(id.trim()),
    );
    let problem = match sessions.fetch_all(tx.conn()).await?[..] {
        [session] => return Ok(session),
        [] => Code::NotFound.because("no session has that id", "give a whole id, not a prefix"),
        _ => Code::Ambiguous.because("several sessions have that id", "give the short id"),
    };
    Err(problem.into())
}

async fn owned_by(tx: &mut TenantTx, email: &str) -> Result<Vec<SessionId>> {
    let owner = users::named(tx, email).await?;
    let sessions = sqlx::query_scalar!(
        "select id from sessions where org_id = current_org() and owner_id = $1",
        owner.0,
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}

async fn hidden(tx: &mut TenantTx) -> Result<Vec<SessionId>> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions where org_id = current_org() and visibility = 'hidden' and erased_at is null"
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}

/// The sessions of the sources that a device uploaded under these keys.
pub(super) async fn uploaded_by(
    tx: &mut TenantTx,
    device: DeviceId,
    keys: &[String],
) -> Result<Vec<SessionId>> {
    let keys: Vec<String> = keys.iter().map(|key| without_nul(key)).collect();
    let sessions = sqlx::query_scalar!(
        "select session_id from sources where device_id = $1 and key = any($2)",
        device.0,
        &keys,
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}

/// Sessions that policy has hidden for a week, subagents that arrived after their parent was erased,
/// and sessions that are past the retention age.
pub(super) async fn expired(tx: &mut TenantTx) -> Result<Vec<SessionId>> {
    let mut sessions = sqlx::query_scalar!(
        "select id from sessions s
         where org_id = current_org() and visibility = 'hidden' and erased_at is null
           and (hidden_at < now() - interval '7 days'
                or (select erased_at from sessions where id = s.parent_id) is not null)"
    )
    .fetch_all(tx.conn())
    .await?;
    let policy = policy::read(tx).await?.policy;
    sessions.extend(past_retention(tx, &policy).await?);
    Ok(sessions)
}

/// It lists no subagents, since a subagent is erased with its parent and never before it.
pub(crate) async fn past_retention(tx: &mut TenantTx, policy: &Policy) -> Result<Vec<SessionId>> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions
         where org_id = current_org() and parent_id is null
           and last_activity_at < now() - make_interval(days => $1)",
        policy.retention_days.map(u32::cast_signed),
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}

/// Every session that erasing these would remove.
pub(crate) async fn with_subagents(
    tx: &mut TenantTx,
    sessions: &[SessionId],
) -> Result<Vec<SessionId>> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions where id = any(session_tree($1)) and erased_at is null",
        sessions as _,
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}
