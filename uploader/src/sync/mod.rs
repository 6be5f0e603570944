//! Shipping sources. The files are the queue: nothing is spooled.

mod files;
mod ledger;
mod outlet;
mod pieces;
mod rows;
mod shipper;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::mpsc;

use indicatif::ProgressBar;
use rookery_protocol::redact::Unreadable;
use rookery_protocol::sync::{Discarded, Position, Receipt, Restricted, StoredSources};
use rookery_protocol::{Code, Problem, ServerScope};

pub use files::STILL;
pub use ledger::Ledger;

use self::files::Bookmarks;
use self::ledger::Entry;
use self::outlet::Outlet;
use self::shipper::{Batcher, Exceptions, ship};
use crate::client::Client;
use crate::discover::{Content, Found};
use crate::enrollment::Enrollment;
use crate::gate::{Gate, Stopped};
use crate::{Result, address, io_problem};

/// A source is read again when the server turns out to stand elsewhere, but not for ever.
const ROUNDS: usize = 3;

/// What became of one source.
pub enum Fate {
    /// `bytes` is `None` if there was nothing new. Unless `is_done`, it needs another look once it
    /// has been [`STILL`].
    Shipped {
        bytes: Option<u64>,
        is_done: bool,
        /// What the server did not keep of it.
        discarded: Option<Discarded>,
    },
    /// It belongs to this other scope, or to none.
    Withheld(Option<ServerScope>),
    Failed(Problem),
}

pub struct Syncer {
    enrollment: Enrollment,
    client: Client,
    pub ledger: Ledger,
    pub gate: Gate,
    key: [u8; 32],
    bookmarks: Bookmarks,
}

impl Syncer {
    pub fn new(enrollment: &Enrollment, client: Client) -> Result<Self> {
        let key = blake3::derive_key("rookery sync proof", enrollment.proof_key.as_bytes());
        let mut gate = Gate::new(enrollment);
        gate.recall();
        Ok(Self {
            enrollment: enrollment.clone(),
            client,
            ledger: Ledger::open(enrollment)?,
            gate,
            key,
            bookmarks: Bookmarks::default(),
        })
    }

    pub fn is_asked_to_wait(&self) -> bool {
        self.client.pause_asked().is_some()
    }

    /// Sleeps for as long as the server has asked to be left alone.
    pub fn wait_as_asked(&self) {
        while let Some(pause) = self.client.pause_asked() {
            std::thread::sleep(pause);
        }
    }

    /// Takes the server's word on where every source stands. It fails wherever shipping would.
    /// True if that was news.
    pub fn ask_server(&mut self) -> Result<bool> {
        self.gate.refresh(&self.client)?;
        let held: StoredSources = self.client.get("/v1/sync/sources")?;
        address::follow_url(&self.enrollment, held.public_url.as_deref());
        self.ledger.agree_with(&held.sources)
    }

    /// One fate for each source, in order. After an error it is unknown what arrived, which the
    /// next attempt finds out.
    pub fn ship(&mut self, sources: &[&Found], progress: &ProgressBar) -> Result<Vec<Fate>> {
        self.gate.refresh(&self.client)?;
        let mut fates: HashMap<&str, Fate> = HashMap::new();
        for _ in 0..ROUNDS {
            let due: Vec<&Found> = sources
                .iter()
                .filter(|it| !fates.contains_key(it.source.key.as_str()))
                .copied()
                .collect();
            if !due.is_empty() {
                fates.extend(self.round(&due, progress)?);
            }
        }
        let contested = |found: &Found| {
            let detail = format!(
                "something else keeps changing {} on the server",
                found.content.path().display()
            );
            Fate::Failed(Code::Conflict.because(
                detail,
                "if this home folder was copied to another machine, enroll that one anew",
            ))
        };
        Ok(sources
            .iter()
            .map(|it| fates.remove(it.source.key.as_str()).unwrap_or_else(|| contested(it)))
            .collect())
    }

    /// Reads on this thread while another ships. A source with no fate is to be tried again.
    fn round<'f>(
        &mut self,
        due: &[&'f Found],
        progress: &ProgressBar,
    ) -> Result<Vec<(&'f str, Fate)>> {
        let (batches, to_ship) = mpsc::sync_channel(0);
        let client = self.client.clone();
        let mut readings = Vec::new();
        let shipper = std::thread::spawn(move || ship(&client, to_ship));
        let mut batcher = Batcher::new(batches);
        for found in due {
            let done = progress.position() + found.snapshot.size;
            match self.read(found, &mut batcher, progress) {
                Err(Stopped::Io(error)) if error.kind() == ErrorKind::BrokenPipe => break,
                reading => readings.push(reading),
            }
            progress.set_position(done);
        }
        batcher.finish();
        let Exceptions { mut setbacks, mut discarded } = shipper
            .join()
            .map_err(|_| Code::Internal.because("shipping failed", "run the sync again"))??;

        let mut fates = Vec::new();
        let mut entries = Vec::new();
        let mut strayed = Vec::new();
        for (found, reading) in due.iter().zip(readings) {
            let key = found.source.key.as_str();
            let path = found.content.path();
            let fate = match (setbacks.remove(key), reading) {
                (Some(Receipt::Elsewhere { position }), _) => {
                    entries.push(Entry::at(key, position));
                    continue;
                }
                (Some(Receipt::Refused { problem }), _) => {
                    let detail = format!("{} was refused: {}", path.display(), problem.detail);
                    Fate::Failed(Problem { detail, ..problem })
                }
                (Some(Receipt::Withheld), _) => Fate::Withheld(None),
                (_, Err(Stopped::Withheld(other))) => {
                    let shipped = self.ledger.position(key).unwrap_or_default();
                    let has_gone_on =
                        shipped.generation > 0 && shipped.length != found.snapshot.size;
                    strayed.extend(has_gone_on.then(|| key.to_owned()));
                    Fate::Withheld(other)
                }
                (_, Err(Stopped::Io(error))) if error.kind() == ErrorKind::NotFound => {
                    Fate::Shipped { bytes: None, is_done: true, discarded: None }
                }
                (_, Err(Stopped::Io(error))) => {
                    Fate::Failed(match error.downcast::<Unreadable>() {
                        Ok(cause) => Code::Io.because(
                            format!("{} was not sent: {cause}", path.display()),
                            cause.hint(),
                        ),
                        Err(error) => io_problem("read", path)(error),
                    })
                }
                (_, Ok(Reading { position, bytes, is_done, rows })) => {
                    let is_current = is_done && found.snapshot.is_settled;
                    let fingerprint = is_current.then_some(found.snapshot.fingerprint.as_str());
                    entries.push(Entry { key, position, fingerprint, rows });
                    Fate::Shipped { bytes, is_done, discarded: discarded.remove(key) }
                }
            };
            fates.push((key, fate));
        }
        self.ledger.record(&entries)?;
        // The strictest rule holds for the whole session, so its earlier part stops being shared.
        if !strayed.is_empty() {
            self.client.post_for(
                "/v1/sync/withheld",
                &Restricted { keys: strayed, private: false },
                "*/*",
            )?;
        }
        Ok(fates)
    }

    fn read(
        &mut self,
        found: &Found,
        batcher: &mut Batcher,
        progress: &ProgressBar,
    ) -> Result<Reading, Stopped> {
        self.gate.admit(found)?;
        let position = self.ledger.position(&found.source.key).map_err(io::Error::other)?;
        let outlet = Outlet::new(found, position, &mut self.gate, batcher, progress);
        match &found.content {
            Content::Rows(store) => rows::read(store.as_ref(), outlet, &self.ledger, &self.key),
            _ => files::read(outlet, &mut self.bookmarks, &self.key),
        }
    }
}

/// Where a source stands once its appends are stored.
struct Reading {
    position: Position,
    bytes: Option<u64>,
    is_done: bool,
    rows: Option<ledger::RowChanges>,
}

fn proof(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..32].into()
}
