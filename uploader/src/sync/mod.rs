//! One pass over the device's sources. The files are the queue: nothing is spooled.

mod ledger;
mod pieces;
mod reader;
mod shipper;

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::sync::mpsc;

use indicatif::ProgressBar;
use rookery_protocol::sync::{HeldSources, Position, Receipt};
use rookery_protocol::{Code, Problem};

pub use ledger::Ledger;

use self::reader::{Ending, SourceReader};
use self::shipper::{Batcher, ship};
use crate::client::Client;
use crate::discover::Found;
use crate::enrollment::Enrollment;
use crate::{Result, home, io_problem};

/// A source is read again when the server turns out to stand elsewhere, but not for ever.
const ROUNDS: usize = 3;

#[derive(Default)]
pub struct Report {
    /// Sources that had something new.
    pub shipped: usize,
    pub bytes: u64,
    /// Sources whose last line is still being written.
    pub unfinished: usize,
    /// One for each source that could not be shipped.
    pub problems: Vec<Problem>,
}

pub fn pass(enrollment: &Enrollment, found: &[Found], progress: &ProgressBar) -> Result<Report> {
    let _alone = lock(enrollment)?;
    let client = enrollment.client()?;
    let held: HeldSources = client.get("/v1/sync/sources")?;
    let mut pass = Pass {
        client,
        enrollment,
        progress,
        ledger: Ledger::open(enrollment)?,
        positions: held.sources.into_iter().map(|it| (it.key, it.position)).collect(),
        report: Report::default(),
    };
    let mut due: Vec<&Found> = found
        .iter()
        .filter(|it| !pass.ledger.is_current(it, pass.positions.get(&it.source.key)))
        .collect();
    progress.set_length(due.iter().map(|it| it.snapshot.size).sum());
    for _ in 0..ROUNDS {
        if !due.is_empty() {
            due = pass.round(&due)?;
        }
    }
    pass.report.problems.extend(due.iter().map(|found| {
        let detail = format!(
            "something else keeps changing {} on the server",
            found.content.path().display()
        );
        Code::Conflict.because(
            detail,
            "if this home folder was copied to another machine, enroll that one anew",
        )
    }));
    Ok(pass.report)
}

struct Pass<'a> {
    client: Client,
    enrollment: &'a Enrollment,
    progress: &'a ProgressBar,
    ledger: Ledger,
    /// The server's word, by source key.
    positions: HashMap<String, Position>,
    report: Report,
}

impl Pass<'_> {
    /// Reads on this thread while another ships. Returns the sources to try again.
    fn round<'f>(&mut self, due: &[&'f Found]) -> Result<Vec<&'f Found>> {
        let (batches, to_ship) = mpsc::sync_channel(0);
        let (client, mut endings) = (&self.client, Vec::new());
        let (mut setbacks, shipped) = std::thread::scope(|scope| {
            let shipper = scope.spawn(move || ship(client, to_ship));
            let mut reader = SourceReader::new(
                &self.enrollment.proof_key,
                Batcher::new(batches),
                self.progress,
            )?;
            for found in due {
                let from = self.positions.get(&found.source.key).cloned().unwrap_or_default();
                match reader.read(found, from) {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                    ending => endings.push(ending),
                }
            }
            reader.finish();
            shipper
                .join()
                .map_err(|_| Code::Internal.because("shipping failed", "run the sync again"))
        })?;
        // After a failure it is unknown what arrived. The next pass asks.
        shipped?;

        let mut again = Vec::new();
        let mut complete = Vec::new();
        for (found, ending) in due.iter().zip(endings) {
            let path = found.content.path();
            match (setbacks.remove(&found.source.key), ending) {
                (Some(Receipt::Elsewhere { position }), _) => {
                    self.positions.insert(found.source.key.clone(), position);
                    again.push(*found);
                }
                (Some(Receipt::Refused { problem }), _) => {
                    let detail = format!("{} was refused: {}", path.display(), problem.detail);
                    self.report.problems.push(Problem { detail, ..problem });
                }
                (_, Err(error)) if error.kind() == ErrorKind::NotFound => {}
                (_, Err(error)) => self.report.problems.push(io_problem("read", path)(error)),
                (_, Ok(Ending { position, shipped, is_whole })) => {
                    self.report.shipped += usize::from(shipped.is_some());
                    self.report.bytes += shipped.unwrap_or(0);
                    self.report.unfinished += usize::from(!is_whole);
                    complete.extend(is_whole.then_some((*found, position)));
                }
            }
        }
        self.ledger.record(&complete)?;
        Ok(again)
    }
}

/// Waits for any other pass on this device to end.
fn lock(enrollment: &Enrollment) -> Result<File> {
    let path = enrollment.state_file("sync.lock")?;
    path.parent().map(home::create_folder).transpose()?;
    File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(io_problem("lock", &path))
}
