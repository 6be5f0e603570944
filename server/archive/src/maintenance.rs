//! Compacts and cleans the archive. Each step is safe during uploads, and on several servers at once.

use std::time::Duration;

use bytes::Bytes;
use rookery_common::error::Result;
use rookery_common::ids::{ObjectId, OrgId, SourceId};
use rookery_db::Db;

use crate::chunks::{Chunk, Frame, compress};
use crate::{Objects, Reader};

/// A new object that no chunk refers to may belong to an upload that is about to commit.
const SWEEP_GRACE: Duration = Duration::from_secs(3600);
const COMPACTED_CHUNK_BYTES: u64 = 4 * 1024 * 1024;

/// Moves inline chunks from PostgreSQL into objects, once their source is quiet or has many.
pub async fn compact(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let due = sqlx::query!(
        r#"select source_id, generation,
               array_agg(start order by start) as "starts!", array_agg(length order by start) as "lengths!"
           from chunks
           where org_id = current_org() and object is null
           group by source_id, generation
           having max(created_at) < now() - interval '10 minutes' or count(*) >= 256"#
    )
    .fetch_all(db.begin(org).await?.conn())
    .await?;
    for chunks in due {
        let source = chunks.source_id;
        let mut runs: Vec<std::ops::Range<u64>> = Vec::new();
        for (start, length) in chunks.starts.into_iter().zip(chunks.lengths) {
            let end = (start + i64::from(length)).cast_unsigned();
            let start = start.cast_unsigned();
            match runs.last_mut() {
                Some(run) if run.end == start && end - run.start <= COMPACTED_CHUNK_BYTES => {
                    run.end = end
                }
                _ => runs.push(start..end),
            }
        }
        for range in runs {
            let reader = Reader { source, generation: chunks.generation, range };
            skip_damaged(source, compact_run(db, objects, org, reader).await)?;
        }
    }
    Ok(())
}

async fn compact_run(db: &Db, objects: &Objects, org: OrgId, run: Reader) -> Result<()> {
    let source = run.source;
    let generation = run.generation;
    let range = run.range.clone();
    let plain = run.all(&mut db.begin(org).await?, objects).await?;
    let frame = tokio::task::spawn_blocking(move || compress(&plain)).await??;
    let bytes = frame.len();
    let id = objects.put(org, frame).await?;
    let mut tx = db.begin(org).await?;
    // An erasure takes this row first, so it sees either the old chunks or the new one.
    sqlx::query!("select from sources where id = $1 for share", source.0)
        .execute(tx.conn())
        .await?;
    let replaced = sqlx::query_scalar!(
        r#"with deleted as (
               delete from chunks
               where source_id = $1 and generation = $2 and start >= $3 and start < $4 and object is null
               returning length
           )
           select coalesce(sum(length), 0) as "bytes!" from deleted"#,
        source.0,
        generation,
        range.start.cast_signed(),
        range.end.cast_signed(),
    )
    .fetch_one(tx.conn())
    .await?;
    if replaced.cast_unsigned() != range.end - range.start {
        // Another server got there first, or an erasure did.
        return objects.delete(org, id).await;
    }
    Chunk { source, generation, range, frame: Frame::Object { id, bytes } }.insert(&mut tx).await?;
    tx.commit().await
}

/// Drops each old generation that the next one contains whole.
pub async fn prune(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let due = sqlx::query!(
        "select id, pruned_generation, generation from sources f
         where org_id = current_org() and pruned_generation < generation
         and uploaded_at < now() - interval '10 minutes'
         and not exists (select from jobs j where j.session_id = f.session_id)",
    )
    .fetch_all(db.begin(org).await?.conn())
    .await?;
    for source in due {
        for generation in source.pruned_generation..source.generation {
            let outcome = prune_generation(db, objects, org, source.id, generation).await;
            skip_damaged(source.id, outcome)?;
        }
    }
    Ok(())
}

async fn prune_generation(
    db: &Db,
    objects: &Objects,
    org: OrgId,
    source: SourceId,
    generation: i32,
) -> Result<()> {
    let mut tx = db.begin(org).await?;
    let mut old = Reader::whole(&mut tx, source, generation).await?;
    let mut new = Reader::whole(&mut tx, source, generation + 1).await?;
    let mut is_contained = old.range.end <= new.range.end;
    let mut left = Bytes::new();
    let mut right = Bytes::new();
    while is_contained {
        if left.is_empty() {
            let Some(next) = old.next(&mut tx, objects).await? else { break };
            left = next;
        }
        if right.is_empty() {
            right = new.next(&mut tx, objects).await?.unwrap_or_default();
        }
        let shared = left.len().min(right.len());
        is_contained = shared > 0 && left.split_to(shared) == right.split_to(shared);
    }
    let dropped = sqlx::query_scalar!(
        "with checked as (
             update sources set pruned_generation = greatest(pruned_generation, $2 + 1) where id = $1
         )
         delete from chunks where $3 and source_id = $1 and generation = $2
         returning object",
        source.0,
        generation,
        is_contained,
    )
    .fetch_all(tx.conn())
    .await?;
    tx.commit().await?;
    // These cannot be left to the sweep, because an erasure would no longer find them.
    for object in dropped.into_iter().flatten() {
        objects.delete(org, object).await?;
    }
    Ok(())
}

/// Deletes old objects that no chunk refers to.
pub async fn sweep(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    for listed in objects.older_than(org, SWEEP_GRACE).await?.chunks(10_000) {
        let unused = sqlx::query_scalar!(
            r#"select id as "id!: ObjectId" from unnest($1::uuid[]) id
               where not exists (select from chunks where object = id)"#,
            listed as _,
        )
        .fetch_all(db.begin(org).await?.conn())
        .await?;
        for object in unused {
            objects.delete(org, object).await?;
        }
    }
    Ok(())
}

/// One damaged source must not stop the maintenance of the others.
fn skip_damaged(source: SourceId, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if !error.is_outage() => {
            tracing::warn!(%source, %error, "a source was left untidied");
            Ok(())
        }
        outcome => outcome,
    }
}
