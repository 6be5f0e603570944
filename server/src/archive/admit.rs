//! Admission: an append, its chunk and its parse job commit together or not at all.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rookery_protocol::sync::{Append, Position, Receipt, Receipts};
use rookery_protocol::{Code, SourceRole};

use super::check::{Checked, check_upload};
use super::chunks::{Chunk, Frame};
use super::register;
use crate::app::App;
use crate::db::{TenantTx, Time};
use crate::error::{Error, Result};
use crate::identity::Device;
use crate::ids::{SessionId, SourceId};
use crate::queue::{self, Priority};

/// Smaller frames rest in PostgreSQL, where a live append costs no object of its own.
const SMALLEST_OBJECT: usize = 32 * 1024;
/// A file written this recently belongs to a live session.
const LIVE_FOR: Duration = Duration::from_secs(600);
/// Far inside the grace that the sweep gives an object that nothing names yet.
const STORE_DEADLINE: Duration = Duration::from_secs(300);
const STORED_AT_ONCE: usize = 4;

pub async fn upload(app: &App, device: Device, body: Bytes) -> Result<Receipts> {
    let turn = app.upload_checks.acquire().await.map_err(Error::internal)?;
    let checked = tokio::task::spawn_blocking(move || check_upload(&body)).await??;
    drop(turn);

    // Appends to one source keep their order; different sources overlap their waits for the disk.
    let mut runs: Vec<Vec<Result<Checked>>> = Vec::new();
    for next in checked {
        let key = |it: &Result<Checked>| it.as_ref().ok().map(|it| it.append.source.key.clone());
        match runs.last_mut() {
            Some(run) if run.last().map(key) == Some(key(&next)) => run.push(next),
            _ => runs.push(vec![next]),
        }
    }
    let stored = stream::iter(runs).map(|run| store_run(app, device, run)).buffered(STORED_AT_ONCE);
    let runs: Vec<Result<Vec<Receipt>>> = stored.collect().await;
    Ok(Receipts { receipts: runs.into_iter().collect::<Result<Vec<_>>>()?.concat() })
}

async fn store_run(app: &App, device: Device, run: Vec<Result<Checked>>) -> Result<Vec<Receipt>> {
    let mut receipts = Vec::with_capacity(run.len());
    for checked in run {
        let stored = async { store(app, device, checked?).await };
        let late = || Code::Unavailable.because("storing took too long", "try again shortly");
        match tokio::time::timeout(STORE_DEADLINE, stored).await.map_err(|_| late())? {
            Ok(receipt) => receipts.push(receipt),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => receipts.push(Receipt::Refused { problem: error.for_client() }),
        }
    }
    Ok(receipts)
}

async fn store(app: &App, device: Device, checked: Checked) -> Result<Receipt> {
    let Checked { append, range, frame } = checked;
    let frame = match frame.len() {
        bytes @ SMALLEST_OBJECT.. => {
            Frame::Object { id: app.objects.put(device.org, frame).await?, bytes }
        }
        _ => Frame::Resting(frame),
    };
    let mut tx = app.db.begin(device.org).await?;
    let held = lock_source(&mut tx, device, &append).await?;
    if held.position() != append.from {
        drop(tx);
        if let Frame::Object { id, .. } = frame {
            app.objects.delete(device.org, id).await?;
        }
        return Ok(Receipt::Elsewhere { position: held.position() });
    }
    if !range.is_empty() {
        let generation = append.to.generation.cast_signed();
        Chunk { source: held.id, generation, range, frame }.insert(&mut tx).await?;
    }
    advance(&mut tx, &held, &append).await?;
    let age = append.modified_at.duration_until(jiff::Timestamp::now()).unsigned_abs();
    let priority = if age < LIVE_FOR { Priority::Live } else { Priority::Backfill };
    queue::request_parse(&mut tx, held.session_id, priority).await?;
    if append.source.role == SourceRole::Output {
        queue::request_subagents(&mut tx, device.owner, &append.source.session_id, priority)
            .await?;
    }
    tx.commit().await?;
    Ok(Receipt::Stored)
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

async fn advance(tx: &mut TenantTx, held: &Held, append: &Append) -> Result<()> {
    sqlx::query(
        "update sources set generation = $2, length = $3, proof = $4, path = $5,
             modified_at = $6, uploaded_at = now()
         where id = $1",
    )
    .bind(held.id)
    .bind(append.to.generation.cast_signed())
    .bind(append.to.length.cast_signed())
    .bind(&append.to.proof)
    .bind(&append.source.path)
    .bind(Time(append.modified_at))
    .execute(tx.conn())
    .await?;
    register::places(tx, held.session_id, &append.places).await
}
