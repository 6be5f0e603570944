//! The one way out. Only this module can make a [`Cleared`], and only that can be shipped.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use rookery_protocol::limits::{MAX_PATH_BYTES, MAX_PLACES};
use rookery_protocol::redact::{Syntax, redact};
use rookery_protocol::sync::{Place, Source};
use rookery_protocol::{SourceRole, directories, text};

use crate::git;

const COMPRESSION_LEVEL: i32 = 3;

/// Bytes to ship, with enough on either side to judge a secret that straddles their edge.
pub struct Piece {
    pub window: Vec<u8>,
    pub body: Range<usize>,
}

/// A piece that may leave the device: redacted, placed and compressed.
pub struct Cleared {
    source: Source,
    places: Vec<Place>,
    frame: Vec<u8>,
}

impl Cleared {
    pub fn into_parts(self) -> (Source, Vec<Place>, Vec<u8>) {
        (self.source, self.places, self.frame)
    }
}

pub struct Gate {
    places: HashMap<String, Place>,
    compressor: zstd::bulk::Compressor<'static>,
}

impl Gate {
    pub fn new() -> io::Result<Self> {
        let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        Ok(Self { places: HashMap::new(), compressor })
    }

    pub fn clear(
        &mut self,
        source: &Source,
        Piece { mut window, body }: Piece,
    ) -> io::Result<Cleared> {
        let named = match source.role {
            SourceRole::Transcript => directories::named_in(&window),
            SourceRole::Output | SourceRole::Metadata => Vec::new(),
        };
        let places = named.into_iter().take(MAX_PLACES).map(|directory| {
            self.places
                .entry(directory)
                .or_insert_with_key(|it| redacted_place(git::place(it)))
                .clone()
        });
        let places = places.collect();
        redact(&mut window, source.role.syntax());
        let frame = self.compressor.compress(&window[body])?;
        Ok(Cleared {
            source: Source { path: redacted(&source.path), ..source.clone() },
            places,
            frame,
        })
    }
}

fn redacted_place(Place { directory, worktree, checkout, remote }: Place) -> Place {
    let [worktree, checkout, remote] =
        [worktree, checkout, remote].map(|it| it.as_deref().map(redacted));
    Place { directory: redacted(&directory), worktree, checkout, remote }
}

/// Redacts before it cuts, since half a secret is not recognized.
fn redacted(name: &str) -> String {
    let mut bytes = name.as_bytes().to_vec();
    redact(&mut bytes, Syntax::Text);
    text::prefix(&String::from_utf8_lossy(&bytes), MAX_PATH_BYTES).into()
}

/// What a `--repo` value may say to the server: a local folder becomes its repository's name.
pub fn repo_name(given: &str) -> String {
    let expanded =
        given.strip_prefix("~/").and_then(|rest| Some(crate::home::variable("HOME")?.join(rest)));
    let path = expanded.unwrap_or_else(|| given.into());
    let is_path = path.is_absolute() || path.starts_with(".") || path.starts_with("..");
    let Some(folder) = is_path.then(|| path.canonicalize().ok()).flatten() else {
        return redacted(&path.to_string_lossy());
    };
    let Place { directory, checkout, remote, .. } = git::place(&folder.to_string_lossy());
    redacted(&remote.or(checkout).unwrap_or(directory))
}
