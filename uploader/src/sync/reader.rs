//! Turns what a source has beyond the server's position into appends.

use std::io;

use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use rookery_protocol::sync::Position;
use rookery_protocol::{Code, SourceRole};

use super::pieces::Pieces;
use super::shipper::Batcher;
use crate::Result;
use crate::discover::{Content, Found};
use crate::gate::{Gate, Piece};

/// A file that has been still this long will not get its last line finished.
const STILL: SignedDuration = SignedDuration::from_secs(60);

/// Where a source stands once its appends are stored.
pub struct Ending {
    pub position: Position,
    /// How many bytes went, if any append did.
    pub shipped: Option<u64>,
    pub is_whole: bool,
}

pub struct SourceReader<'a> {
    key: [u8; 32],
    gate: Gate,
    batcher: Batcher,
    progress: &'a ProgressBar,
}

impl<'a> SourceReader<'a> {
    pub fn new(proof_key: &str, batcher: Batcher, progress: &'a ProgressBar) -> Result<Self> {
        let gate = Gate::new()
            .map_err(|error| Code::Internal.because(error.to_string(), "free some memory"))?;
        Ok(Self {
            key: blake3::derive_key("rookery sync proof", proof_key.as_bytes()),
            gate,
            batcher,
            progress,
        })
    }

    /// Fails with `BrokenPipe` once shipping has stopped.
    pub fn read(&mut self, found: &Found, from: Position) -> io::Result<Ending> {
        let done = self.progress.position() + found.snapshot.size;
        let ending = self.read_from(found, from, done);
        self.progress.set_position(done);
        ending
    }

    fn read_from(&mut self, found: &Found, mut from: Position, done: u64) -> io::Result<Ending> {
        let Found { source, content, snapshot, .. } = found;
        content.check_whole(snapshot.size)?;
        // Measured now: the file may have come alive since it was found.
        let is_still = content.snapshot()?.modified_at.duration_until(Timestamp::now()) >= STILL;
        let is_final = is_still
            || source.role != SourceRole::Transcript
            || !matches!(content, Content::File(_));
        let open =
            || content.open().map(|input| Pieces::new(input, source.role.syntax(), is_final));

        let (mut pieces, mut hasher) = (open()?, blake3::Hasher::new_keyed(&self.key));
        pieces.skip(from.length, |bytes| _ = hasher.update(bytes))?;
        let is_rewritten = from.generation > 0 && proof(&hasher) != from.proof;
        if is_rewritten {
            pieces = open()?;
            hasher.reset();
        }
        let generation = if is_rewritten { from.generation + 1 } else { from.generation.max(1) };
        let mut shipped = None;
        loop {
            let piece = match pieces.next()? {
                Some(piece) => piece,
                // An emptied file is a rewrite too.
                None if is_rewritten && shipped.is_none() => {
                    Piece { window: Vec::new(), body: 0..0 }
                }
                None => {
                    return Ok(Ending {
                        position: from,
                        shipped,
                        is_whole: !pieces.has_unfinished_line(),
                    });
                }
            };
            let length = piece.body.len() as u64;
            hasher.update(&piece.window[piece.body.clone()]);
            let to = Position { generation, length: hasher.count(), proof: proof(&hasher) };
            self.batcher.push(
                self.gate.clear(source, piece)?,
                from,
                to.clone(),
                snapshot.modified_at,
            )?;
            from = to;
            shipped = Some(shipped.unwrap_or(0) + length);
            self.progress.set_position(done.min(self.progress.position() + length));
        }
    }

    pub fn finish(mut self) {
        // If shipping has stopped, the shipper says why.
        let _ = self.batcher.flush();
    }
}

fn proof(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..32].into()
}
