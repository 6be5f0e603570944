//! Tracks which sessions wait to be embedded.

use rookery_common::error::Result;
use rookery_common::ids::{BlockId, ModelId, SessionId};
use rookery_db::TenantTx;

const CHANGES_PER_STEP: i64 = 2_000;
/// With this many sessions waiting to be parsed, search by words needs the cores more.
const BACKFILL_JOBS: i64 = 16;

pub(super) struct Waiting {
    pub session_id: SessionId,
    pub last_block: BlockId,
}

/// Queues some of the sessions that have changed, and returns whether that was all of them.
pub(super) async fn add_changes(tx: &mut TenantTx, model: ModelId) -> Result<bool> {
    mark_in_use(tx, model).await?;
    let query = sqlx::query_scalar!(
        r#"with changed as (
               select id, stamp, least(last_activity_at, now()) as active_at from sessions
               where org_id = current_org()
               and stamp > (select counter from embeddings where org_id = current_org() and model = $1)
               order by stamp limit $2
           ), queued as (
               insert into embedded_sessions (model, session_id, active_at) select $1, id, active_at from changed
               on conflict (session_id, model) do update set is_waiting = true, active_at = excluded.active_at
           )
           update embeddings set counter = greatest(counter, (select max(stamp) from changed))
           where org_id = current_org() and model = $1
           returning (select count(*) from changed) < $2 as "is_all!""#,
        model.0,
        CHANGES_PER_STEP,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

pub(super) async fn mark_in_use(tx: &mut TenantTx, model: ModelId) -> Result<()> {
    let query = sqlx::query!(
        "insert into embeddings (model) values ($1) on conflict (org_id, model) do update set used_at = now()",
        model.0,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

pub(super) async fn is_backfilling(tx: &mut TenantTx) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from jobs
               where org_id = current_org() and lease is null and quarantined_at is null and run_at <= now()
               offset $1
           ) as "is_any!""#,
        BACKFILL_JOBS,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

/// The sessions that were active last.
pub(super) async fn newest(tx: &mut TenantTx, model: ModelId, limit: i64) -> Result<Vec<Waiting>> {
    let query = sqlx::query_as!(
        Waiting,
        "select session_id, last_block from embedded_sessions
         where org_id = current_org() and model = $1 and is_waiting order by active_at desc limit $2",
        model.0,
        limit,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Records how far a session has come, and tells the caches to load it again.
pub(super) async fn advance(
    tx: &mut TenantTx,
    model: ModelId,
    session: &Waiting,
    is_done: bool,
) -> Result<()> {
    let query = sqlx::query!(
        "update embedded_sessions set last_block = $3, is_waiting = not $4,
             serial = 1 + (select max(serial) from embedded_sessions where org_id = current_org() and model = $2)
         where session_id = $1 and model = $2",
        session.session_id.0,
        model.0,
        session.last_block.0,
        is_done,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

/// Puts a session behind all others, those that failed earlier included.
pub(super) async fn postpone(tx: &mut TenantTx, model: ModelId, session: SessionId) -> Result<()> {
    let query = sqlx::query!(
        "update embedded_sessions set active_at = to_timestamp(-extract(epoch from now()))
         where session_id = $1 and model = $2",
        session.0,
        model.0,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

/// Some of the sessions that have no vectors yet, of all or of those listed. One that only lacks its
/// latest messages is left out, since a live session always does.
pub(crate) async fn untouched(
    tx: &mut TenantTx,
    model: ModelId,
    among: Option<&[SessionId]>,
    limit: i64,
) -> Result<Vec<SessionId>> {
    let query = sqlx::query_scalar!(
        r#"(select session_id as "id!: SessionId" from embedded_sessions
            where org_id = current_org() and model = $1 and serial = 0
            and ($3::bigint[] is null or session_id in (select unnest($3))) limit $2)
           union all
           select id from (
               select id from sessions
               where org_id = current_org()
               and stamp > coalesce((select counter from embeddings where org_id = current_org() and model = $1), 0)
               and ($3 is null or id in (select unnest($3)))
               order by stamp limit $2
           ) s
           where not exists (select from embedded_sessions where session_id = s.id and model = $1 offset 0)"#,
        model.0,
        limit,
        among as _,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}
