//! Turns one source's chunks into consecutive appends, and keeps track of its position.

use std::io;

use rookery_protocol::redact::check_readable;
use rookery_protocol::sync::Position;

use super::ReadResult;
use crate::discover::LocalSource;
use crate::error::Result;
use crate::gate::{Chunk, NotSent};

/// Takes a chunk, with the source's position before it and after it.
pub type SendChunk<'a> = &'a mut dyn FnMut(Chunk, Position, Position) -> Result<(), NotSent>;

pub struct Appender<'a> {
    pub found: &'a LocalSource,
    /// Where the server will stand once everything so far is stored.
    pub position: Position,
    is_starting_over: bool,
    bytes: Option<u64>,
    send: SendChunk<'a>,
}

impl<'a> Appender<'a> {
    pub fn new(found: &'a LocalSource, position: Position, send: SendChunk<'a>) -> Self {
        Self { found, position, is_starting_over: false, bytes: None, send }
    }

    /// Makes the next chunk begin a new generation.
    pub fn start_over(&mut self) {
        self.is_starting_over = self.position.generation > 0;
    }

    /// Whether a new generation was asked for and nothing has opened it.
    pub fn is_starting_over(&self) -> bool {
        self.is_starting_over
    }

    /// `proof` is the keyed hash of everything up to the chunk's end.
    pub fn put(&mut self, chunk: Chunk, proof: String) -> Result<(), NotSent> {
        check_readable(&chunk.window).map_err(io::Error::other)?;
        let added = chunk.body.len() as u64;
        let Position { generation, length, .. } = self.position;
        let to = match std::mem::take(&mut self.is_starting_over) || generation == 0 {
            true => Position { generation: generation + 1, length: added, proof },
            false => Position { generation, length: length + added, proof },
        };
        let from = std::mem::replace(&mut self.position, to.clone());
        (self.send)(chunk, from, to)?;
        self.bytes = Some(self.bytes.unwrap_or(0) + added);
        Ok(())
    }

    pub fn close(self, is_done: bool) -> ReadResult {
        ReadResult { position: self.position, bytes: self.bytes, is_done, rows: None }
    }
}
