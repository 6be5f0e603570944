//! The parse queue. A job stands for a session that has archived bytes left to parse.

pub mod lease;
pub mod quarantine;
pub mod restore;

use rookery_common::error::Result;
use rookery_common::ids::{OrgId, SessionId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_limits::priority::Priority;

pub use crate::lease::{Holder, Lease};

/// `NOTIFY` channel: a job may be ready.
pub const CHANNEL: &str = "rookery_jobs";
/// Failed attempts in a row after which a job is quarantined.
const MAX_ATTEMPTS: i32 = 8;

/// Which sessions to parse again from the archive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reparse {
    All,
    /// Those that an older parser wrote.
    Outdated,
}

/// Asks for the bytes that are new since the last parse to be parsed.
pub async fn request_parse(
    tx: &mut TenantTx,
    session: SessionId,
    priority: Priority,
) -> Result<()> {
    request(tx, &[session], priority, false).await
}

/// Asks for the sessions to be parsed again from their first byte.
pub async fn request_rebuild(
    tx: &mut TenantTx,
    sessions: &[SessionId],
    priority: Priority,
) -> Result<()> {
    request(tx, sessions, priority, true).await
}

/// A request neither ends a backoff nor lifts a quarantine.
async fn request(
    tx: &mut TenantTx,
    sessions: &[SessionId],
    priority: Priority,
    rebuild: bool,
) -> Result<()> {
    sqlx::query!(
        "with requested as (
             insert into jobs (session_id, org_id, priority, rebuild_request)
             select id, current_org(), $2, case when $3 then 1 end from sessions
             where id = any($1) and erased_at is null order by id
             on conflict (session_id) do update set
                 priority = least(jobs.priority, excluded.priority),
                 requests = jobs.requests + 1,
                 rebuild_request = case when $3 then jobs.requests + 1 else jobs.rebuild_request end
         )
         select pg_notify($4, '')",
        sessions as _,
        priority as _,
        rebuild,
        CHANNEL,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Queues the subagents that may be waiting for a long tool output. Such a file lies in the top
/// session's folder, so it arrives as a source of that session.
pub async fn request_subagents(
    tx: &mut TenantTx,
    owner: UserId,
    top_native_id: &str,
    priority: Priority,
) -> Result<()> {
    let waiting = sqlx::query_scalar!(
        "select id from sessions s where within = $2 and within <> '' and owner_id = $1
         and (awaits_output or exists (select from jobs j where j.session_id = s.id))",
        owner.0,
        top_native_id,
    )
    .fetch_all(tx.conn())
    .await?;
    request(tx, &waiting, priority, false).await
}

/// Removes the jobs of these sessions. A parse that is running loses its lease and commits nothing.
pub async fn cancel(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!("delete from jobs where session_id = any($1)", sessions as _)
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Returns how many sessions were queued.
pub async fn reparse(db: &Db, org: OrgId, which: Reparse) -> Result<usize> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions where org_id = current_org() and erased_at is null
         and ($1 or parser_version < $2)
         order by last_activity_at desc",
        which == Reparse::All,
        rookery_transcript::VERSION.cast_signed(),
    )
    .fetch_all(db.begin(org).await?.conn())
    .await?;
    // In small transactions, so that uploads never wait long for a job's row.
    for batch in sessions.chunks(200) {
        let mut tx = db.begin(org).await?;
        request_rebuild(&mut tx, batch, Priority::Reparse).await?;
        tx.commit().await?;
    }
    Ok(sessions.len())
}
