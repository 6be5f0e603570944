//! Stores the vectors of passages in PostgreSQL.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use rookery_common::error::Result;
use rookery_common::ids::{BlockId, Fingerprint, ModelId, OrgId, SessionId};
use rookery_db::{Db, TenantTx};
use rookery_embed::Vector;
use rookery_protocol::Kind;

use super::queue;

/// A session's card is stored as the message 0 of this block.
pub(super) const CARD: BlockId = BlockId(0);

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

impl PassageLocation {
    pub fn is_card(&self) -> bool {
        self.number == 0
    }
}

pub(super) struct NewPassage {
    pub block: BlockId,
    pub location: PassageLocation,
    pub text: String,
}

/// For each of the session's embedded messages, the fingerprint of its first passage.
pub(super) async fn first_passages(
    tx: &mut TenantTx,
    model: ModelId,
    session: SessionId,
) -> Result<HashMap<Fingerprint, Fingerprint>> {
    let query = sqlx::query!(
        "select distinct on (message_print) message_print, print from passages
         where session_id = $1 and model = $2 and block_id <> 0 order by message_print, start",
        session.0,
        model.0,
    );
    let pairs = query.map(|row| (Fingerprint(row.message_print), Fingerprint(row.print)));
    Ok(pairs.fetch_all(tx.conn()).await?.into_iter().collect())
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
    Ok(rows.into_iter().map(|row| (row.fingerprint, Vector::from_bytes(&row.vector))).collect())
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
        loaded.entry(row.session_id).or_default().push((location, Vector::from_bytes(&row.vector)));
    }
    Ok(loaded)
}

/// Returns false if it left out a passage whose block is being deleted, or a card whose session has
/// changed since `stamp`. It locks both, so whoever changes them later sees these rows.
pub(super) async fn save(
    tx: &mut TenantTx,
    model: ModelId,
    session: SessionId,
    stamp: i64,
    passages: &[(&NewPassage, &Vector)],
) -> Result<bool> {
    fn column<T>(passages: &[(&NewPassage, &Vector)], field: fn(&PassageLocation) -> T) -> Vec<T> {
        passages.iter().map(|(passage, _)| field(&passage.location)).collect()
    }
    let query = sqlx::query_scalar!(
        r#"with kept_blocks as (
               select id from blocks where id = any($4) for key share skip locked
           ), kept_card as (
               select 0::bigint as id from sessions where id = $2 and stamp = $3 and 0 = any($4) for share skip locked
           ), new as (
               select * from unnest($4::bigint[], $5::integer[], $6::integer[], $7::text[], $8::bigint[],
                                    $9::smallint[], $10::bigint[], $11::bigint[], $12::bytea[]) given (block_id)
               where block_id in (select id from kept_blocks union all select id from kept_card)
           ), saved as (
               insert into passages as p (model, session_id, block_id, number, start, kind, time, remoteness,
                                          message_print, print, vector)
               select $1, $2, * from new
               on conflict (session_id, model, block_id, number, start) do update
               set time = excluded.time, print = excluded.print, vector = excluded.vector
               where (p.time, p.print) <> (excluded.time, excluded.print)
           )
           select count(*) = cardinality($4) as "is_all!" from new"#,
        model.0,
        session.0,
        stamp,
        &Vec::from_iter(passages.iter().map(|(passage, _)| passage.block.0)),
        &column(passages, |location| location.number),
        &column(passages, |location| location.start),
        column(passages, |location| location.kind) as _,
        &column(passages, |location| location.time),
        &column(passages, |location| location.copy_rank),
        &column(passages, |location| location.message_fingerprint.0),
        &column(passages, |location| location.fingerprint.0),
        &Vec::from_iter(passages.iter().map(|(_, vector)| vector.to_bytes())),
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

/// Deletes the vectors of the blocks that the session no longer has, and of any card but this one.
pub(super) async fn drop_replaced(
    tx: &mut TenantTx,
    model: ModelId,
    session: SessionId,
    card: Option<Fingerprint>,
) -> Result<()> {
    let query = sqlx::query!(
        "delete from passages p
         where session_id = $1 and model = $2 and not exists (select from blocks where id = p.block_id)
           and (block_id <> 0 or print is distinct from $3)",
        session.0,
        model.0,
        card.map(|card| card.0),
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

/// Deletes every model's vectors of the blocks that these sessions and their subagents no longer
/// have, and their cards, which are made again. Erasure and redaction call it whether or not semantic search is on.
pub async fn drop_orphans(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "with queued as (
             update embedded_sessions set is_waiting = true where session_id = any((select session_tree($1))::bigint[])
         )
         delete from passages p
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
        queue::mark_in_use(&mut tx, model).await?;
    }
    sqlx::query!("delete from embeddings where org_id = current_org() and used_at < now() - interval '7 days'")
        .execute(tx.conn())
        .await?;
    tx.commit().await
}
