//! The one way out. Only this module can make a [`Cleared`], and only that can be shipped.

mod judge;
pub mod rules;
mod survey;

use std::io;
use std::ops::Range;

use rookery_protocol::limits::{MAX_PATH_BYTES, MAX_PLACES};
use rookery_protocol::presence::{Presence, Sighting};
use rookery_protocol::redact::{Syntax, redact};
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::{Append, Place, Position, Source};
use rookery_protocol::{Code, SourceRole, directories, text};

pub use judge::Judge;

use crate::client::Client;
use crate::discover::{Content, Found};
use crate::hook::Event;
use crate::{Result, git};

const COMPRESSION_LEVEL: i32 = 3;

/// Bytes to ship, with enough on either side to judge a secret that straddles their edge.
pub struct Piece {
    pub window: Vec<u8>,
    pub body: Range<usize>,
}

/// A piece that may leave the device: redacted, placed and compressed.
pub struct Cleared(Append, Vec<u8>);

impl Cleared {
    /// The append and its frame.
    pub fn into_parts(self) -> (Append, Vec<u8>) {
        (self.0, self.1)
    }
}

/// Why a source's bytes did not get out.
pub enum Stopped {
    Withheld,
    Io(io::Error),
}

impl From<io::Error> for Stopped {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

#[derive(Default)]
pub struct Gate {
    /// `None` while the rules are unread or unreadable, and then nothing passes.
    judge: Option<Judge>,
    /// The places of the source in hand, unless no rule cares.
    admitted: Vec<Place>,
    compressor: Option<zstd::bulk::Compressor<'static>>,
}

impl Gate {
    /// Fetches the rules as they are now.
    pub fn refresh(&mut self, client: &Client) -> Result<()> {
        let survey = std::mem::take(self).judge.map(|judge| judge.survey).unwrap_or_default();
        if rules::pause_path()?.exists() {
            return Err(
                Code::Paused.because("uploads are paused", "`rookery unpause` resumes them")
            );
        }
        self.judge.insert(Judge::new(client)?).survey = survey;
        Ok(())
    }

    fn judge(&mut self) -> io::Result<&mut Judge> {
        self.judge.as_mut().ok_or_else(|| io::Error::other("the rules are unread"))
    }

    /// Judges a source by all that its session names, before any piece of it is cleared.
    pub fn admit(&mut self, found: &Found) -> Result<(), Stopped> {
        let judge = self.judge()?;
        let places = if judge.allows_all() { Vec::new() } else { judge.places_of(found)? };
        let verdict = judge.verdict(&places);
        self.admitted = places;
        if verdict.mode > Mode::Private { Err(Stopped::Withheld) } else { Ok(()) }
    }

    /// The piece may name directories that were written after its source was admitted.
    pub fn clear(
        &mut self,
        found: &Found,
        piece: Piece,
        from: Position,
        to: Position,
    ) -> Result<Cleared, Stopped> {
        let (Piece { mut window, body }, Found { source, snapshot, .. }) = (piece, found);
        let mut places = self.admitted.clone();
        let judge = self.judge()?;
        let named = (source.role == SourceRole::Transcript).then(|| directories::named_in(&window));
        for directory in found.directories.iter().cloned().chain(named.unwrap_or_default()) {
            if !places.iter().any(|place| place.directory == directory) {
                places.push(judge.place(directory));
            }
        }
        if judge.verdict(&places).mode > Mode::Private {
            return Err(Stopped::Withheld);
        }
        let (private, home) = (judge.is_kept_private(&places), Some(redacted(&judge.home)));
        redact(&mut window, source.role.syntax());
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            unmade => unmade.insert(zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?),
        };
        compressor.include_checksum(true)?;
        let frame = compressor.compress(&window[body])?;
        let source = Source { path: redacted(&source.path), ..source.clone() };
        let places = places.into_iter().take(MAX_PLACES).map(redacted_place).collect();
        let (modified_at, frame_bytes) = (snapshot.modified_at, frame.len() as u32);
        Ok(Cleared(
            Append { source, from, to, modified_at, places, home, private, frame_bytes },
            frame,
        ))
    }

    /// What may be said of a running session. Of a withheld one, not even that it exists.
    pub fn sighting(
        &mut self,
        event: &Event,
        presence: Presence,
        valid_for_seconds: u32,
    ) -> Option<Sighting> {
        let judge = self.judge().ok()?;
        let transcript = event
            .transcript
            .clone()
            .filter(|path| path.is_file() && !judge.allows_all())
            .map(Content::File);
        let cwd =
            event.cwd.clone().filter(|cwd| directories::is_absolute(cwd) && !cwd.contains('\0'));
        let places = judge.places_in(transcript.iter(), cwd.as_slice()).ok()?;
        (judge.verdict(&places).mode <= Mode::Private).then(|| Sighting {
            agent: event.agent,
            session_id: event.session_id.clone(),
            presence,
            observed_at: event.at,
            private: judge.is_kept_private(&places),
            place: places.into_iter().next().map(redacted_place),
            valid_for_seconds,
        })
    }
}

fn redacted_place(Place { directory, resolved, worktree, checkout, remote }: Place) -> Place {
    let [resolved, worktree, checkout, remote] =
        [resolved, worktree, checkout, remote].map(|it| it.as_deref().map(redacted));
    Place { directory: redacted(&directory), resolved, worktree, checkout, remote }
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
