//! The one way out. Only this module can make a [`Cleared`], and only that can be shipped.

pub mod rules;

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;

use rookery_protocol::limits::{MAX_PATH_BYTES, MAX_PLACES};
use rookery_protocol::presence::{Presence, Sighting};
use rookery_protocol::redact::{Syntax, redact};
use rookery_protocol::rules::Rule;
use rookery_protocol::sync::{Place, Source};
use rookery_protocol::{SourceRole, directories, text};

use self::rules::Survey;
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

/// Why a source's bytes did not get out.
pub enum Stopped {
    Withheld(Rule),
    Io(io::Error),
}

impl From<io::Error> for Stopped {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

#[derive(Default)]
pub struct Gate {
    /// `None` while they are unread or unreadable, and then nothing passes.
    rules: Option<Vec<Rule>>,
    survey: Survey,
    places: HashMap<String, Result<Place, Rule>>,
    compressor: Option<zstd::bulk::Compressor<'static>>,
}

impl Gate {
    pub fn open() -> Result<Self> {
        let mut gate = Self::default();
        gate.refresh().map(|()| gate)
    }

    /// Reads the rules again, and forgets what it knew of repositories.
    pub fn refresh(&mut self) -> Result<()> {
        (self.rules, self.places, self.compressor) = Default::default();
        self.rules = Some(rules::load()?);
        Ok(())
    }

    /// Holds the rules against every directory that the source's session, or its parent, names.
    pub fn admit(&mut self, found: &Found) -> Result<(), Stopped> {
        let own = (found.source.role == SourceRole::Transcript).then_some(&found.content);
        self.admit_all(own.into_iter().chain(found.follows.as_deref()), &found.directories)
    }

    fn admit_all<'a>(
        &mut self,
        transcripts: impl Iterator<Item = &'a Content>,
        directories: &[String],
    ) -> Result<(), Stopped> {
        if self.rules.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let mut named = directories.to_vec();
        for transcript in transcripts {
            named.extend(self.survey.directories(transcript)?);
        }
        named.into_iter().try_for_each(|directory| self.place(directory).map(drop))
    }

    fn place(&mut self, directory: String) -> Result<Place, Stopped> {
        let rules = self.rules.as_ref().ok_or_else(|| io::Error::other("the rules are unread"))?;
        let verdict = self.places.entry(directory).or_insert_with_key(|directory| {
            let place = git::place(directory);
            let resolved =
                Path::new(directory).canonicalize().map(|it| it.to_string_lossy().into_owned());
            let resolved =
                Place { directory: resolved.unwrap_or(directory.clone()), ..Place::default() };
            let covering = rules.iter().find(|rule| rule.covers(&place) || rule.covers(&resolved));
            covering.cloned().map_or_else(|| Ok(redacted_place(place)), Err)
        });
        verdict.clone().map_err(Stopped::Withheld)
    }

    pub fn clear(
        &mut self,
        found: &Found,
        Piece { mut window, body }: Piece,
    ) -> Result<Cleared, Stopped> {
        let source = &found.source;
        let mut named = found.directories.clone();
        if source.role == SourceRole::Transcript {
            named.extend(directories::named_in(&window));
        }
        let mut places = named
            .into_iter()
            .map(|directory| self.place(directory))
            .collect::<Result<Vec<_>, _>>()?;
        places.truncate(MAX_PLACES);
        redact(&mut window, source.role.syntax());
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            unmade => unmade.insert(zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?),
        };
        compressor.include_checksum(true)?;
        let frame = compressor.compress(&window[body])?;
        Ok(Cleared {
            source: Source { path: redacted(&source.path), ..source.clone() },
            places,
            frame,
        })
    }

    /// What may be said of a running session. Of a withheld one, not even that it exists.
    pub fn sighting(
        &mut self,
        event: &Event,
        presence: Presence,
        valid_for_seconds: u32,
    ) -> Option<Sighting> {
        let transcript = event.transcript.clone().filter(|path| path.is_file()).map(Content::File);
        let cwd =
            event.cwd.clone().filter(|cwd| directories::is_absolute(cwd) && !cwd.contains('\0'));
        self.admit_all(transcript.iter(), &[]).ok()?;
        let place = cwd.map(|cwd| self.place(cwd)).transpose().ok()?;
        let (agent, session_id) = (event.agent, event.session_id.clone());
        Some(Sighting {
            agent,
            session_id,
            presence,
            observed_at: event.at,
            place,
            valid_for_seconds,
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
