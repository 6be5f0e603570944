//! Stores the vectors of passages in PostgreSQL.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use rookery_common::error::Result;
use rookery_common::ids::{BlockId, Fingerprint, ModelId, OrgId, SessionId};
use rookery_db::{Db, TenantTx};
use rookery_embed::Vector;
use rookery_protocol::Kind;

/// Where a passage is, with what filters and folding need to know of its message.
#[derive(Clone)]
pub(crate) struct PassageLocation {
    pub session_id: SessionId,
    pub number: i32,
    pub start: i32,
    pub kind: Kind,
    pub time: i64,
    /// Among copies of one text the lowest is shown. It is higher for a copied or superseded message.
    pub copy_rank: i16,
    pub message_fingerprint: Fingerprint,
    pub fingerprint: Fingerprint,
}

/// Returns the counter up to which sessions are embedded.
pub(super) async fn reached(tx: &mut TenantTx, model: ModelId) -> Result<i64> {
    let counter = sqlx::query_scalar!(
        "select counter from embeddings where org_id = current_org() and model = $1",
        model.0,
    )
    .fetch_optional(tx.conn())
    .await?;
    Ok(counter.unwrap_or(0))
}

/// Raises that counter, and marks the model as being in use.
pub(super) async fn advance(tx: &mut TenantTx, model: ModelId, counter: i64) -> Result<()> {
    sqlx::query!(
        "insert into embeddings (model, counter) values ($1, $2)
         on conflict (org_id, model)
         do update set counter = greatest(embeddings.counter, $2), used_at = now()",
        model.0,
        counter,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Returns the vectors of those texts that the organization has embedded before.
pub(super) async fn known(
    tx: &mut TenantTx,
    model: ModelId,
    fingerprints: Vec<Fingerprint>,
) -> Result<HashMap<Fingerprint, Vector>> {
    let rows = sqlx::query!(
        r#"select wanted as "fingerprint!: Fingerprint", vector as "vector!"
           from unnest($2::bigint[]) wanted, lateral (
               select vector from passages
               where org_id = current_org() and model = $1 and print = wanted
               limit 1
           ) found"#,
        model.0,
        fingerprints as _,
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(rows.into_iter().map(|row| (row.fingerprint, Vector::from_bytes(row.vector))).collect())
}

/// Returns all the passages of these sessions, by session.
pub(super) async fn load(
    tx: &mut TenantTx,
    model: ModelId,
    sessions: &[SessionId],
) -> Result<HashMap<SessionId, Vec<(PassageLocation, Vector)>>> {
    let mut rows = sqlx::query!(
        r#"select p.session_id as "session_id!: SessionId", p.number as "number!", p.start as "start!",
               p.kind as "kind!: Kind", p.time as "time!", p.remoteness as "copy_rank!",
               p.message_print as "message_fingerprint!: Fingerprint",
               p.print as "fingerprint!: Fingerprint", p.vector as "vector!"
           from unnest($1::bigint[]) id,
               lateral (select * from passages where session_id = id and model = $2 offset 0) p"#,
        sessions as _,
        model.0,
    )
    .fetch(tx.conn());
    let mut loaded: HashMap<SessionId, Vec<_>> = HashMap::new();
    while let Some(row) = rows.try_next().await? {
        let location = PassageLocation {
            session_id: row.session_id,
            number: row.number,
            start: row.start,
            kind: row.kind,
            time: row.time,
            copy_rank: row.copy_rank,
            message_fingerprint: row.message_fingerprint,
            fingerprint: row.fingerprint,
        };
        loaded.entry(row.session_id).or_default().push((location, Vector::from_bytes(row.vector)));
    }
    Ok(loaded)
}

/// Saves a block's passages, or returns false if the block is deleted or being deleted. The block is
/// locked, so whoever deletes it later sees these rows.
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
        passages.iter().map(|(location, _)| field(location)).collect()
    }
    let vectors: Vec<_> = passages.iter().map(|(_, vector)| vector.bytes()).collect();
    let row = sqlx::query!(
        r#"with block as (
               select id, session_id from blocks where id = $2 for key share skip locked
           ), saved as (
               insert into passages (model, block_id, session_id, number, start, kind, time, remoteness,
                                     message_print, print, vector)
               select $1, * from block, unnest($3::integer[], $4::integer[], $5::text[], $6::bigint[],
                                               $7::smallint[], $8::bigint[], $9::bigint[], $10::bytea[])
               on conflict do nothing
           )
           select exists (select from block) as "is_saved!",
               set_config('synchronous_commit', 'off', true)"#,
        model.0,
        block.0,
        &column(passages, |location| location.number),
        &column(passages, |location| location.start),
        column(passages, |location| location.kind) as _,
        &column(passages, |location| location.time),
        &column(passages, |location| location.copy_rank),
        &column(passages, |location| location.message_fingerprint.0),
        &column(passages, |location| location.fingerprint.0),
        vectors as _,
    )
    .fetch_one(tx.conn())
    .await?;
    tx.commit().await.map(|()| row.is_saved)
}

/// Deletes every model's vectors of the blocks that these sessions and their subagents no longer
/// have. Erasure and redaction call it whether or not semantic search is on.
pub async fn drop_orphans(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "delete from passages p
         where session_id = any((select session_tree($1))::bigint[])
           and not exists (select from blocks where id = p.block_id)",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Deletes the vectors of each model that no server has used for a week.
pub async fn drop_unused(db: &Db, org: OrgId, own: Option<ModelId>) -> Result<()> {
    let mut tx = db.begin(org).await?;
    if let Some(model) = own {
        advance(&mut tx, model, 0).await?;
    }
    sqlx::query!("delete from embeddings where org_id = current_org() and used_at < now() - interval '7 days'")
        .execute(tx.conn())
        .await?;
    tx.commit().await
}
