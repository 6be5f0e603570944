//! One upload request: its appends are checked, and then admitted one by one.

pub mod admit;
pub mod after_erasure;
pub mod check;
pub mod source;
pub mod status;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rookery_accounts::{Device, policy};
use rookery_archive::Objects;
use rookery_archive::chunks::Frame;
use rookery_archive::quota::Allowance;
use rookery_common::error::{Error, Result};
use rookery_db::{Db, storable};
use rookery_limits::priority::Priority;
use rookery_limits::scheduler::Scheduler;
use rookery_masks::Masks;
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::policy::unusable_rule;
use rookery_protocol::sync::{Discarded, Receipt, Receipts};
use rookery_sessions::register;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use self::admit::{Admitted, admit, priority};
use self::check::{Checked, check, split_upload};

/// What accepting an upload needs.
#[derive(Clone)]
pub struct Uploads {
    pub db: Db,
    pub objects: Arc<Objects>,
    pub scheduler: Arc<Scheduler>,
    /// One permit for each upload being decompressed and checked.
    pub checks: Arc<Semaphore>,
    /// Threads of low priority, on which the checks run.
    pub threads: Handle,
}

/// Smaller frames rest in PostgreSQL, where a live append costs no object of its own.
const SMALLEST_OBJECT: usize = 32 * 1024;
/// Far inside the grace that the sweep gives an object that nothing names yet.
const STORE_DEADLINE: Duration = Duration::from_secs(300);
const STORED_AT_ONCE: usize = 4;
const ERASURE_POLL: Duration = Duration::from_millis(100);

type Outcome = (Receipt, Option<Discarded>);

pub async fn upload(uploads: &Uploads, device: Device, body: Bytes) -> Result<Receipts> {
    let appends = split_upload(&body)?;
    let mut tx = uploads.db.begin(device.org).await?;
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
    // Without a word from the device, the rules on `~` go by the usual home folders.
    let home = home.cloned().unwrap_or("/root".into());
    let rules = policy.rules(&home).map_err(|error| unusable_rule(&error))?;

    let urgency = appends.iter().map(|(append, _)| priority(append)).min();
    let step = uploads.scheduler.pace(device.org, urgency.unwrap_or(Priority::Live)).await;
    // One bad append is refused alone, so that it cannot hold up the others.
    let turn = uploads.checks.acquire().await.map_err(Error::internal)?;
    let check_all = move || {
        appends
            .into_iter()
            .map(|(append, frame)| check(append, frame, &masks, &rules, &home))
            .collect()
    };
    let checked: Vec<Result<Checked>> = uploads.threads.spawn_blocking(check_all).await?;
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
        .map(|run| store_run(uploads, device, allowance, run))
        .buffered(STORED_AT_ONCE);
    let runs: Vec<Result<Vec<Outcome>>> = stored.collect().await;
    let outcomes = runs.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
    let (receipts, discarded): (_, Vec<_>) = outcomes.unzip();
    Ok(Receipts { receipts, discarded: discarded.into_iter().flatten().collect() })
}

async fn store_run(
    uploads: &Uploads,
    device: Device,
    allowance: &Allowance,
    run: Vec<Result<Checked>>,
) -> Result<Vec<Outcome>> {
    let mut receipts = Vec::with_capacity(run.len());
    for checked in run {
        let stored = async { store(uploads, device, allowance, checked?).await };
        let late = || Code::Unavailable.because("storing took too long", "try again shortly");
        match tokio::time::timeout(STORE_DEADLINE, stored).await.map_err(|_| late())? {
            Ok(receipt) => receipts.push(receipt),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => receipts.push((Receipt::Refused { problem: error.for_client() }, None)),
        }
    }
    Ok(receipts)
}

async fn store(
    uploads: &Uploads,
    device: Device,
    allowance: &Allowance,
    checked: Checked,
) -> Result<Outcome> {
    let bytes = checked.frame.len();
    allowance.spend(bytes)?;
    let object = match bytes {
        SMALLEST_OBJECT.. => Some(uploads.objects.put(device.org, checked.frame.clone()).await?),
        _ => None,
    };
    let Admitted { receipt, is_frame_kept, discarded } = loop {
        let frame =
            object.map_or(Frame::Resting(checked.frame.clone()), |id| Frame::Object { id, bytes });
        let step = uploads.scheduler.pace(device.org, priority(&checked.append)).await;
        if let Some(admitted) =
            admit(uploads.db.begin(device.org).await?, device, &checked, frame).await?
        {
            break admitted;
        }
        drop(step);
        tokio::time::sleep(ERASURE_POLL).await;
    };
    if let Some(object) = object.filter(|_| !is_frame_kept) {
        uploads.objects.delete(device.org, object).await?;
    }
    Ok((receipt, discarded))
}
