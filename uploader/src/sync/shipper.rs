//! Packs appends into requests, and sends them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::Duration;

use rookery_protocol::sync::{Append, Discarded, Receipt, Receipts, encode_header};

use crate::error::Result;
use crate::gate::ApprovedAppend;
use crate::http::Client;

const BATCH_APPENDS: usize = 128;
const BATCH_PLAIN_BYTES: u64 = 16 * 1024 * 1024;
const BATCH_FRAME_BYTES: usize = 4 * 1024 * 1024;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(90);
/// How many times one request waits for a server that asks for a pause.
const MAX_PAUSES: usize = 5;
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Batch {
    appends: Vec<Append>,
    frames: Vec<Vec<u8>>,
    plain_bytes: u64,
}

pub struct Batcher {
    filling: Batch,
    full: SyncSender<Batch>,
}

impl Batcher {
    pub fn new(full: SyncSender<Batch>) -> Self {
        Self { filling: Batch::default(), full }
    }

    pub fn push(&mut self, cleared: ApprovedAppend) -> io::Result<()> {
        let (append, frame) = cleared.into_parts();
        let batch = &mut self.filling;
        batch.plain_bytes += append.range().map_or(0, |range| range.end - range.start);
        batch.appends.push(append);
        batch.frames.push(frame);
        let is_full = batch.appends.len() >= BATCH_APPENDS
            || batch.plain_bytes >= BATCH_PLAIN_BYTES
            || batch.frames.iter().map(Vec::len).sum::<usize>() >= BATCH_FRAME_BYTES;
        if is_full { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) {
        // If shipping has stopped, the shipper says why.
        let _ = self.flush();
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.filling.appends.is_empty() {
            return Ok(());
        }
        self.full
            .send(std::mem::take(&mut self.filling))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// What the server did other than store all that it was sent, by source key.
#[derive(Default)]
pub struct ShipReport {
    /// The first receipt of each source that was not `Stored`.
    pub rejections: HashMap<String, Receipt>,
    pub discarded: HashMap<String, Discarded>,
}

/// Sends batches until they end or one fails.
pub fn ship(client: &Client, batches: Receiver<Batch>) -> Result<ShipReport> {
    let client = client.clone().with_timeout(UPLOAD_TIMEOUT);
    let mut report = ShipReport::default();
    for batch in batches {
        let Receipts { receipts, discarded } = send(&client, &batch)?;
        for more in discarded {
            let bytes = more.bytes;
            report
                .discarded
                .entry(more.key.clone())
                .and_modify(|sum| sum.bytes += bytes)
                .or_insert(more);
        }
        if receipts.len() != batch.appends.len() {
            return Err(client.unreachable("it did not answer for every append"));
        }
        for (append, receipt) in batch
            .appends
            .into_iter()
            .zip(receipts)
            .filter(|(_, receipt)| *receipt != Receipt::Stored)
        {
            report.rejections.entry(append.source.key).or_insert(receipt);
        }
    }
    Ok(report)
}

fn send(client: &Client, batch: &Batch) -> Result<Receipts> {
    let start = encode_header(&batch.appends).unwrap_or_default();
    let length = (start.len() + batch.frames.iter().map(Vec::len).sum::<usize>()).to_string();
    let headers = [("content-type", "application/octet-stream"), ("content-length", &length)];
    let mut pauses = 0;
    loop {
        // The frames are not copied into one buffer, because one can be a third of all the memory
        // that a sync may use.
        let body = || {
            let start = Box::new(&start[..]) as Box<dyn Read>;
            batch.frames.iter().fold(start, |body, frame| Box::new(body.chain(&frame[..])))
        };
        let response = client.stream("/v1/sync/appends", &headers, body)?;
        match client.requested_pause().filter(|pause| pauses < MAX_PAUSES && *pause <= MAX_PAUSE) {
            Some(pause) if !response.status().is_success() => std::thread::sleep(pause),
            _ => return response.json(),
        }
        pauses += 1;
    }
}
