//! Ships sources to a server. The files themselves are the queue, so nothing is copied while the
//! server is down.

mod appender;
mod chunker;
mod file_source;
mod ledger;
mod once;
mod row_source;
mod shipper;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::mpsc;

use indicatif::ProgressBar;
use rookery_protocol::redact::Unreadable;
use rookery_protocol::sync::{Discarded, Position, Receipt, Restricted, StoredSources};
use rookery_protocol::{Code, Problem, ServerScope};

pub use file_source::QUIET_PERIOD;
pub use ledger::Ledger;
pub use once::{SyncReport, SyncStats, sync_once, wait_until_searchable};

use self::appender::Appender;
use self::file_source::HashCheckpoints;
use self::ledger::LedgerEntry;
use self::shipper::{Batcher, ShipReport, ship};
use crate::discover::{Content, LocalSource};
use crate::enrollment::{Enrollment, address};
use crate::error::{Result, io_problem};
use crate::gate::{Chunk, Gate, NotSent};
use crate::http::{Client, Method};

/// How often a source is read again when the server reports another position for it.
const MAX_ATTEMPTS: usize = 3;

/// What became of one source.
pub enum SourceOutcome {
    /// `bytes` is `None` if there was nothing new. Unless `is_done`, it must be read again after
    /// the [`QUIET_PERIOD`].
    Shipped {
        bytes: Option<u64>,
        is_done: bool,
        /// What the server did not keep of it.
        discarded: Option<Discarded>,
    },
    /// The rules send it to this other server, or to none.
    Withheld(Option<ServerScope>),
    Failed(Problem),
}

pub struct Syncer {
    enrollment: Enrollment,
    client: Client,
    pub ledger: Ledger,
    pub gate: Gate,
    key: [u8; 32],
    checkpoints: HashCheckpoints,
}

impl Syncer {
    pub fn new(enrollment: &Enrollment, client: Client) -> Result<Self> {
        let key = blake3::derive_key("rookery sync proof", enrollment.proof_key.as_bytes());
        let mut gate = Gate::new(enrollment);
        gate.load_scan_cache();
        Ok(Self {
            enrollment: enrollment.clone(),
            client,
            ledger: Ledger::open(enrollment)?,
            gate,
            key,
            checkpoints: HashCheckpoints::default(),
        })
    }

    pub fn is_rate_limited(&self) -> bool {
        self.client.requested_pause().is_some()
    }

    /// Sleeps for as long as the server has asked to be left alone.
    pub fn wait_out_rate_limit(&self) {
        while let Some(pause) = self.client.requested_pause() {
            std::thread::sleep(pause);
        }
    }

    /// Takes every source's position from the server, and returns whether any differed from the
    /// ledger. It fails in the cases where shipping would.
    pub fn reconcile_with_server(&mut self) -> Result<bool> {
        self.gate.refresh(&self.client)?;
        let stored: StoredSources = self.client.get("/v1/sync/sources")?;
        address::follow_url(&self.enrollment, stored.public_url.as_deref());
        self.ledger.reconcile(&stored.sources)
    }

    /// Returns one outcome for each source, in order. After an error it is unknown what arrived,
    /// and the next attempt finds out.
    pub fn ship(
        &mut self,
        sources: &[&LocalSource],
        progress: &ProgressBar,
    ) -> Result<Vec<SourceOutcome>> {
        self.gate.refresh(&self.client)?;
        let mut outcomes: HashMap<&str, SourceOutcome> = HashMap::new();
        for _ in 0..MAX_ATTEMPTS {
            let due: Vec<&LocalSource> = sources
                .iter()
                .filter(|found| !outcomes.contains_key(found.source.key.as_str()))
                .copied()
                .collect();
            if !due.is_empty() {
                outcomes.extend(self.round(&due, progress)?);
            }
        }
        let contested = |found: &LocalSource| {
            let detail = format!(
                "something else keeps changing {} on the server",
                found.content.path().display()
            );
            SourceOutcome::Failed(Code::Conflict.because(
                detail,
                "if this home folder was copied to another machine, enroll that one anew",
            ))
        };
        Ok(sources
            .iter()
            .map(|found| {
                outcomes.remove(found.source.key.as_str()).unwrap_or_else(|| contested(found))
            })
            .collect())
    }

    /// Reads on this thread while another sends. A source with no outcome should be tried again.
    fn round<'f>(
        &mut self,
        due: &[&'f LocalSource],
        progress: &ProgressBar,
    ) -> Result<Vec<(&'f str, SourceOutcome)>> {
        let (batches, to_ship) = mpsc::sync_channel(0);
        let client = self.client.clone();
        let mut readings = Vec::new();
        let shipper = std::thread::spawn(move || ship(&client, to_ship));
        let mut batcher = Batcher::new(batches);
        for found in due {
            let done = progress.position() + found.snapshot.size;
            match self.read(found, &mut batcher, progress) {
                Err(NotSent::Io(error)) if error.kind() == ErrorKind::BrokenPipe => break,
                reading => readings.push(reading),
            }
            progress.set_position(done);
        }
        batcher.finish();
        let ShipReport { mut rejections, mut discarded } = shipper
            .join()
            .map_err(|_| Code::Internal.because("shipping failed", "run the sync again"))??;

        let mut outcomes = Vec::new();
        let mut entries = Vec::new();
        let mut newly_withheld = Vec::new();
        for (found, reading) in due.iter().zip(readings) {
            let key = found.source.key.as_str();
            let path = found.content.path();
            let outcome = match (rejections.remove(key), reading) {
                (Some(Receipt::Elsewhere { position }), _) => {
                    entries.push(LedgerEntry::at(key, position));
                    continue;
                }
                (Some(Receipt::Refused { problem }), _) => {
                    let detail = format!("{} was refused: {}", path.display(), problem.detail);
                    SourceOutcome::Failed(Problem { detail, ..problem })
                }
                (Some(Receipt::Withheld), _) => SourceOutcome::Withheld(None),
                (_, Err(NotSent::Withheld(other))) => {
                    let shipped = self.ledger.position(key).unwrap_or_default();
                    let has_grown = shipped.generation > 0 && shipped.length != found.snapshot.size;
                    newly_withheld.extend(has_grown.then(|| key.to_owned()));
                    SourceOutcome::Withheld(other)
                }
                (_, Err(NotSent::Io(error))) if error.kind() == ErrorKind::NotFound => {
                    SourceOutcome::Shipped { bytes: None, is_done: true, discarded: None }
                }
                (_, Err(NotSent::Io(error))) => {
                    SourceOutcome::Failed(match error.downcast::<Unreadable>() {
                        Ok(cause) => Code::Io.because(
                            format!("{} was not sent: {cause}", path.display()),
                            cause.hint(),
                        ),
                        Err(error) => io_problem("read", path)(error),
                    })
                }
                (_, Ok(ReadResult { position, bytes, is_done, rows })) => {
                    let is_current = is_done && found.snapshot.is_settled;
                    let fingerprint = is_current.then_some(found.snapshot.fingerprint.as_str());
                    entries.push(LedgerEntry { key, position, fingerprint, rows });
                    SourceOutcome::Shipped { bytes, is_done, discarded: discarded.remove(key) }
                }
            };
            outcomes.push((key, outcome));
        }
        self.ledger.record(&entries)?;
        // The strictest rule holds for the whole session, so its earlier part stops being shared.
        if !newly_withheld.is_empty() {
            self.client.execute(
                Method::POST,
                "/v1/sync/withheld",
                &Restricted { keys: newly_withheld, private: false },
            )?;
        }
        Ok(outcomes)
    }

    fn read(
        &mut self,
        found: &LocalSource,
        batcher: &mut Batcher,
        progress: &ProgressBar,
    ) -> Result<ReadResult, NotSent> {
        self.gate.admit(found)?;
        let position = self.ledger.position(&found.source.key).map_err(io::Error::other)?;
        let mut send = |chunk: Chunk, from, to| {
            let length = chunk.body.len() as u64;
            batcher.push(self.gate.approve(found, chunk, from, to)?)?;
            progress.inc(length);
            Ok(())
        };
        let appender = Appender::new(found, position, &mut send);
        match &found.content {
            Content::Rows(store) => {
                let shipped = self
                    .ledger
                    .rows(&found.source.key, &appender.position)
                    .map_err(io::Error::other)?;
                row_source::read(store.as_ref(), appender, shipped, &self.key)
            }
            _ => file_source::read(appender, &mut self.checkpoints, &self.key),
        }
    }
}

/// A source's position once its appends are stored, and how much was sent.
struct ReadResult {
    position: Position,
    bytes: Option<u64>,
    is_done: bool,
    rows: Option<ledger::RowChanges>,
}

fn proof(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..32].into()
}
