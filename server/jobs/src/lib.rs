//! The parse queue. A job stands for a session that has archived bytes to take in.

pub mod lease;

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

pub async fn request_parse(
    tx: &mut TenantTx,
    session: SessionId,
    priority: Priority,
) -> Result<()> {
    request(tx, &[session], priority, false).await
}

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
    sqlx::query(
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
    )
    .bind(sessions)
    .bind(priority)
    .bind(rebuild)
    .bind(CHANNEL)
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// A subagent's long outputs lie in its top session's folder, so their arrival concerns it too.
pub async fn request_subagents(
    tx: &mut TenantTx,
    owner: UserId,
    top: &str,
    priority: Priority,
) -> Result<()> {
    let waiting: Vec<SessionId> = sqlx::query_scalar(
        "select id from sessions s where within = $2 and within <> '' and owner_id = $1
         and (awaits_output or exists (select from jobs j where j.session_id = s.id))",
    )
    .bind(owner)
    .bind(top)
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
    let sessions: Vec<SessionId> = sqlx::query_scalar(
        "select id from sessions where org_id = current_org() and erased_at is null
         and ($1 or parser_version < $2)
         order by last_activity_at desc",
    )
    .bind(which == Reparse::All)
    .bind(rookery_transcript::VERSION.cast_signed())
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
