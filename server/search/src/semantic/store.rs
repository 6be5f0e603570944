//! Vectors in PostgreSQL.

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_common::ids::{BlockId, Fingerprint, ModelId, OrgId, SessionId};
use rookery_db::{Db, TenantTx};
use rookery_embed::Vector;
use rookery_protocol::Kind;

/// Where a passage is, and what filters and folding ask of its message.
#[derive(Clone, sqlx::FromRow)]
pub struct PassageLocation {
    pub session_id: SessionId,
    pub number: i32,
    pub start: i32,
    #[sqlx(try_from = "String")]
    pub kind: Kind,
    pub time: i64,
    pub remoteness: i16,
    pub message_print: Fingerprint,
    pub print: Fingerprint,
}

/// The counter up to which sessions are embedded.
pub async fn reached(tx: &mut TenantTx, model: ModelId) -> Result<i64> {
    let query = sqlx::query_scalar(
        "select counter from embeddings where org_id = current_org() and model = $1",
    );
    Ok(query.bind(model).fetch_optional(tx.conn()).await?.unwrap_or(0))
}

pub(super) async fn advance(tx: &mut TenantTx, model: ModelId, counter: i64) -> Result<()> {
    let advance = sqlx::query(
        "insert into embeddings (model, counter) values ($1, $2) on conflict (org_id, model)
         do update set counter = greatest(embeddings.counter, $2), used_at = now()",
    );
    advance.bind(model).bind(counter).execute(tx.conn()).await?;
    Ok(())
}

/// The vectors of those passages that the organization has had before.
pub(super) async fn known(
    tx: &mut TenantTx,
    model: ModelId,
    prints: Vec<Fingerprint>,
) -> Result<HashMap<Fingerprint, Vector>> {
    let query = sqlx::query_as(
        "select wanted, vector from unnest($2::bigint[]) wanted, lateral (
             select vector from passages where org_id = current_org() and model = $1 and print = wanted limit 1
         ) found",
    );
    let rows: Vec<(Fingerprint, Vec<u8>)> =
        query.bind(model).bind(prints).fetch_all(tx.conn()).await?;
    Ok(rows.into_iter().map(|(print, bytes)| (print, Vector::from_bytes(bytes))).collect())
}

/// False if the block is gone or going. Its lock means that whoever deletes it sees these rows.
pub(super) async fn save(
    mut tx: TenantTx,
    model: ModelId,
    block: BlockId,
    passages: &[(&PassageLocation, &Vector)],
) -> Result<bool> {
    fn column<T>(
        passages: &[(&PassageLocation, &Vector)],
        field: fn(&PassageLocation) -> T,
    ) -> Vec<T> {
        passages.iter().map(|(place, _)| field(place)).collect()
    }
    let insert = sqlx::query_scalar(
        "with block as (select id, session_id from blocks where id = $2 for key share skip locked),
         saved as (
             insert into passages (model, block_id, session_id, number, start, kind, time, remoteness, message_print, print, vector)
             select $1, * from block, unnest($3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing
         )
         select exists (select from block), set_config('synchronous_commit', 'off', true)",
    );
    let is_saved = (insert.bind(model).bind(block))
        .bind(column(passages, |location| location.number))
        .bind(column(passages, |location| location.start))
        .bind(column(passages, |location| location.kind.as_str()))
        .bind(column(passages, |location| location.time))
        .bind(column(passages, |location| location.remoteness))
        .bind(column(passages, |location| location.message_print))
        .bind(column(passages, |location| location.print))
        .bind(passages.iter().map(|(_, vector)| vector.bytes()).collect::<Vec<_>>())
        .fetch_one(tx.conn())
        .await?;
    tx.commit().await.map(|()| is_saved)
}

/// Deletes every model's vectors of the blocks that these sessions and their subagents no longer
/// have. Erasure and redaction call it whether or not semantic search is on.
pub async fn drop_orphans(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    let delete = sqlx::query(
        "delete from passages p where session_id = any((select session_tree($1))::bigint[])
         and not exists (select from blocks where id = p.block_id)",
    );
    delete.bind(sessions).execute(tx.conn()).await?;
    Ok(())
}

/// Deletes the vectors of each model that no server has had for a week.
pub async fn drop_unused(db: &Db, org: OrgId, own: Option<ModelId>) -> Result<()> {
    let mut tx = db.begin(org).await?;
    if let Some(model) = own {
        advance(&mut tx, model, 0).await?;
    }
    sqlx::query("delete from embeddings where org_id = current_org() and used_at < now() - interval '7 days'")
        .execute(tx.conn())
        .await?;
    tx.commit().await
}
