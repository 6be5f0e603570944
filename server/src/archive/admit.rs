//! Admission: an append, its chunk and its parse job commit together or not at all.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::sync::{Append, Position, Receipt, Receipts};
use rookery_protocol::{Code, SourceRole};

use super::check::{Checked, check, split_upload};
use super::chunks::{Chunk, Frame};
use super::register;
use crate::app::App;
use crate::db::{TenantTx, Time, storable};
use crate::error::{Error, Result};
use crate::identity::Device;
use crate::ids::{SessionId, SourceId};
use crate::masks::Masks;
use crate::policy::quota::Allowance;
use crate::policy::{self, standing};
use crate::queue::{self, Priority};
use rookery_protocol::identity::Visibility;

/// Smaller frames rest in PostgreSQL, where a live append costs no object of its own.
const SMALLEST_OBJECT: usize = 32 * 1024;
/// A file written this recently belongs to a live session.
const LIVE_FOR: Duration = Duration::from_secs(600);
/// Far inside the grace that the sweep gives an object that nothing names yet.
const STORE_DEADLINE: Duration = Duration::from_secs(300);
const STORED_AT_ONCE: usize = 4;

pub async fn upload(app: &App, device: Device, body: Bytes) -> Result<Receipts> {
    let appends = split_upload(&body)?;
    let mut tx = app.db.begin(device.org).await?;
    let policy = policy::read(&mut tx).await?.policy;
    let allowance = &Allowance::of(&mut tx, &policy, device.owner).await?;
    let ids: Vec<String> = appends.iter().map(|(it, _)| storable(&it.source.session_id)).collect();
    let masks = Masks::of(&mut tx, &policy).await?.with_lines(&mut tx, device.owner, &ids).await?;
    let home = appends.iter().find_map(|(append, _)| append.home.as_ref());
    if let Some(home) = home.filter(|home| register::is_storable(home, MAX_PATH_BYTES)) {
        let note = sqlx::query("update devices set home = $2 where id = $1 and home <> $2");
        note.bind(device.id).bind(home).execute(tx.conn()).await?;
    }
    tx.commit().await?;

    let urgency = appends.iter().map(|(append, _)| priority(append)).min();
    let step = app.shares.pace(device.org, urgency.unwrap_or(Priority::Live)).await;
    // One bad append is refused alone, so that it cannot hold up the others.
    let turn = app.upload_checks.acquire().await.map_err(Error::internal)?;
    let check_all =
        move || appends.into_iter().map(|(append, frame)| check(append, frame, &masks)).collect();
    let checked: Vec<Result<Checked>> = app.ingest.threads.spawn_blocking(check_all).await?;
    drop((turn, step));

    // Appends to one source keep their order; different sources overlap their waits for the disk.
    let mut runs: Vec<Vec<Result<Checked>>> = Vec::new();
    for next in checked {
        let key = |it: &Result<Checked>| it.as_ref().ok().map(|it| it.append.source.key.clone());
        match runs.last_mut() {
            Some(run) if run.last().map(key) == Some(key(&next)) => run.push(next),
            _ => runs.push(vec![next]),
        }
    }
    let stored = stream::iter(runs)
        .map(|run| store_run(app, device, allowance, run))
        .buffered(STORED_AT_ONCE);
    let runs: Vec<Result<Vec<Receipt>>> = stored.collect().await;
    Ok(Receipts { receipts: runs.into_iter().collect::<Result<Vec<_>>>()?.concat() })
}

fn priority(append: &Append) -> Priority {
    let age = append.modified_at.duration_until(jiff::Timestamp::now()).unsigned_abs();
    if age < LIVE_FOR { Priority::Live } else { Priority::Backfill }
}

async fn store_run(
    app: &App,
    device: Device,
    allowance: &Allowance,
    run: Vec<Result<Checked>>,
) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::with_capacity(run.len());
    for checked in run {
        let stored = async { store(app, device, allowance, checked?).await };
        let late = || Code::Unavailable.because("storing took too long", "try again shortly");
        match tokio::time::timeout(STORE_DEADLINE, stored).await.map_err(|_| late())? {
            Ok(receipt) => receipts.push(receipt),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => receipts.push(Receipt::Refused { problem: error.for_client() }),
        }
    }
    Ok(receipts)
}

async fn store(
    app: &App,
    device: Device,
    allowance: &Allowance,
    checked: Checked,
) -> Result<Receipt> {
    let Checked { append, range, frame, mask_counter } = checked;
    allowance.spend(frame.len())?;
    let (frame, object) = match frame.len() {
        bytes @ SMALLEST_OBJECT.. => {
            let id = app.objects.put(device.org, frame).await?;
            (Frame::Object { id, bytes }, Some(id))
        }
        _ => (Frame::Resting(frame), None),
    };
    let _step = app.shares.pace(device.org, priority(&append)).await;
    let (receipt, is_kept) =
        admit(app.db.begin(device.org).await?, device, &append, range, frame, mask_counter).await?;
    if let Some(object) = object.filter(|_| !is_kept) {
        app.objects.delete(device.org, object).await?;
    }
    Ok(receipt)
}

/// Also says whether the frame was kept.
async fn admit(
    mut tx: TenantTx,
    device: Device,
    append: &Append,
    range: Range<u64>,
    frame: Frame,
    mask_counter: i64,
) -> Result<(Receipt, bool)> {
    let policy = policy::hold(&mut tx).await?.policy;
    let held = lock_source(&mut tx, device, append).await?;
    if held.position() != append.from {
        return Ok((Receipt::Elsewhere { position: held.position() }, false));
    }
    // A subagent that arrives after its parent was erased becomes a tombstone too.
    let lock_session = sqlx::query_as(
        "update sessions s set kept_private = kept_private or $2, strayed_on = nullif(strayed_on, $3),
             chosen_visibility = case when kept_private or not $2 then chosen_visibility end, erased_at = coalesce(erased_at, (
             select erased_at from sessions where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
         )) where id = $1 returning erased_at is not null, stamp > 0 or created_at < now(),
             (select mask_counter from orgs where id = s.org_id)",
    );
    let (is_erased, is_known, masks_now): (bool, bool, i64) = lock_session
        .bind(held.session_id)
        .bind(append.private)
        .bind(device.id)
        .fetch_one(tx.conn())
        .await?;
    if masks_now != mask_counter {
        let again = Code::Unavailable.because("a redaction began during the upload", "try again");
        return Ok((Receipt::Refused { problem: again }, false));
    }
    if is_erased {
        sqlx::query("update sessions set visibility = 'hidden' where id = $1")
            .bind(held.session_id)
            .execute(tx.conn())
            .await?;
        advance(&mut tx, &held, append, "").await?;
        return tx.commit().await.map(|()| (Receipt::Stored, false));
    }
    register::places(&mut tx, held.session_id, &append.places).await?;
    if standing::settle(&mut tx, &policy, held.session_id).await?.visibility == Visibility::Hidden {
        // What it had shipped before it strayed is now hidden. Of a new one, nothing is kept.
        if is_known {
            tx.commit().await?;
        }
        return Ok((Receipt::Withheld, false));
    }
    let is_kept = !range.is_empty();
    if is_kept {
        let generation = append.to.generation.cast_signed();
        Chunk { source: held.id, generation, range, frame }.insert(&mut tx).await?;
    }
    advance(&mut tx, &held, append, &append.source.path).await?;
    let priority = priority(append);
    queue::request_parse(&mut tx, held.session_id, priority).await?;
    if append.source.role == SourceRole::Output {
        queue::request_subagents(&mut tx, device.owner, &append.source.session_id, priority)
            .await?;
    }
    tx.commit().await.map(|()| (Receipt::Stored, is_kept))
}

#[derive(sqlx::FromRow)]
struct Held {
    id: SourceId,
    session_id: SessionId,
    generation: i32,
    length: i64,
    proof: String,
}

impl Held {
    fn position(&self) -> Position {
        let (generation, length) = (self.generation.cast_unsigned(), self.length.cast_unsigned());
        Position { generation, length, proof: self.proof.clone() }
    }
}

/// Creates the source if it is new. That is rolled back with an append that does not apply.
async fn lock_source(tx: &mut TenantTx, device: Device, append: &Append) -> Result<Held> {
    let source = &append.source;
    loop {
        let lock = sqlx::query_as(
            "select id, session_id, generation, length, proof from sources
             where device_id = $1 and key = $2 for no key update",
        );
        if let Some(held) = lock.bind(device.id).bind(&source.key).fetch_optional(tx.conn()).await?
        {
            return Ok(held);
        }
        let session = register::session(
            tx,
            device,
            source.agent,
            &source.session_id,
            source.within.as_deref(),
        )
        .await?;
        let added = sqlx::query_as(
            "insert into sources (device_id, key, session_id, role, path, modified_at)
             values ($1, $2, $3, $4, $5, $6) on conflict do nothing
             returning id, session_id, generation, length, proof",
        )
        .bind(device.id)
        .bind(&source.key)
        .bind(session)
        .bind(source.role.as_str())
        .bind(&source.path)
        .bind(Time(append.modified_at));
        if let Some(held) = added.fetch_optional(tx.conn()).await? {
            return Ok(held);
        }
    }
}

async fn advance(tx: &mut TenantTx, held: &Held, append: &Append, path: &str) -> Result<()> {
    sqlx::query(
        "update sources set generation = $2, length = $3, proof = $4, path = $5,
             modified_at = $6, uploaded_at = now()
         where id = $1",
    )
    .bind(held.id)
    .bind(append.to.generation.cast_signed())
    .bind(append.to.length.cast_signed())
    .bind(&append.to.proof)
    .bind(path)
    .bind(Time(append.modified_at))
    .execute(tx.conn())
    .await?;
    Ok(())
}
