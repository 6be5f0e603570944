//! The one way out. Only this module can make a [`Cleared`], and only that can be shipped.

mod calling;
mod cloud;
mod family;
mod inspect;
mod judge;
pub mod org_policy;
mod passage;
pub mod rules;
mod speaking;
mod survey;

use std::io;
use std::ops::Range;

use rookery_protocol::limits::{MAX_DIRECTORIES, MAX_PATH_BYTES};
use rookery_protocol::policy::Policy;
use rookery_protocol::presence::{Presence, PresenceReport};
use rookery_protocol::redact::Redactor;
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::{Append, Position, Source, WorkingDirectory};
use rookery_protocol::{ServerScope, SourceRole, directories, text};
use serde::de::IgnoredAny;

pub use calling::nameable;
pub use judge::{Judge, Ruling, home_folder};
pub use passage::Passage;
pub use speaking::{correspondent, message_redactor};

use self::inspect::Notes;
use self::survey::{Survey, Transcript};
use crate::client::Client;
use crate::discover::{Content, Found};
use crate::enrollment::Enrollment;
use crate::hook::Event;
use crate::{Result, git};

const COMPRESSION_LEVEL: i32 = 3;

/// The one server that a session of this mode may reach.
pub fn destination(mode: Mode) -> Option<ServerScope> {
    match mode {
        Mode::Allow | Mode::Private => Some(ServerScope::Team),
        Mode::Local => Some(ServerScope::Local),
        Mode::Deny => None,
    }
}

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
    /// It belongs to this other scope, or to none.
    Withheld(Option<ServerScope>),
    Io(io::Error),
}

impl From<io::Error> for Stopped {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Lets through what belongs to one enrollment's scope.
pub struct Gate {
    enrollment: Enrollment,
    /// Rests here while there is no judge.
    survey: Survey,
    /// `None` while the rules are unread or unreadable, and then nothing passes.
    judge: Option<Judge>,
    /// What is known of the source in hand.
    admitted: Notes,
    /// What is being imported.
    pub snapshot: Vec<Found>,
    compressor: Option<zstd::bulk::Compressor<'static>>,
}

impl Gate {
    pub fn new(enrollment: &Enrollment) -> Self {
        let enrollment = enrollment.clone();
        let survey = Survey::default();
        Self {
            enrollment,
            survey,
            judge: None,
            admitted: Notes::default(),
            snapshot: Vec::new(),
            compressor: None,
        }
    }

    /// Starts from what [`Self::remember`] kept.
    pub fn recall(&mut self) {
        self.survey = Survey::load(&self.enrollment);
    }

    /// Keeps which directories the transcripts name.
    pub fn remember(&self) {
        self.judge.iter().for_each(|judge| judge.survey.save(&self.enrollment));
    }

    /// Reads the rules as they are now. `client` is this enrollment's.
    pub fn refresh(&mut self, client: &Client) -> Result<()> {
        self.judge_by(|enrollment| match enrollment.scope {
            ServerScope::Team => org_policy::fetch(enrollment, client),
            // A server that has merely taken over the port does not know the credential.
            ServerScope::Local => {
                client.get::<IgnoredAny>("/v1/info").and_then(|_| org_policy::last_known())
            }
        })
    }

    /// Goes by the daemon's copy of the policy: enough for a session that the server itself has named.
    pub fn refresh_from_copy(&mut self) -> Result<()> {
        self.judge_by(|_| org_policy::last_known())
    }

    fn judge_by(&mut self, policy: impl FnOnce(&Enrollment) -> Result<Policy>) -> Result<()> {
        if let Some(judge) = self.judge.take() {
            self.survey = judge.survey;
        }
        (self.admitted, self.compressor) = (Notes::default(), None);
        rules::require_unpaused()?;
        let mut judge = Judge::by(|| policy(&self.enrollment))?;
        judge.acquaint(&self.snapshot);
        judge.survey = std::mem::take(&mut self.survey).under(&judge.inspector);
        self.judge = Some(judge);
        Ok(())
    }

    fn judge(&mut self) -> io::Result<&mut Judge> {
        self.judge.as_mut().ok_or_else(|| io::Error::other("the rules are unread"))
    }

    /// Judges a source by all that its session names, before any piece of it is cleared.
    pub fn admit(&mut self, found: &Found) -> Result<(), Stopped> {
        let scope = self.enrollment.scope;
        let judge = self.judge()?;
        if scope == ServerScope::Local && !judge.can_give(Mode::Local) {
            return Err(Stopped::Withheld(None));
        }
        let notes = judge.notes_on(found)?;
        let passed = passes(judge.ruling(Some(found), &notes).verdict.mode, scope);
        self.admitted = notes;
        passed
    }

    /// The piece may name paths that were written after its source was admitted.
    pub fn clear(
        &mut self,
        found: &Found,
        piece: Piece,
        from: Position,
        to: Position,
    ) -> Result<Cleared, Stopped> {
        let Piece { mut window, body } = piece;
        let Found { source, snapshot, .. } = found;
        let mut notes = self.admitted.clone().for_any_piece();
        let scope = self.enrollment.scope;
        let judge = self.judge()?;
        if source.role == SourceRole::Transcript {
            judge.inspector.inspect(source.agent, &window, &mut notes);
        }
        let Ruling { directories, named_places, own, verdict, is_kept_private: private } =
            judge.ruling(Some(found), &notes);
        passes(verdict.mode, scope)?;
        let private_by_policy = private && own.mode == Mode::Allow;
        let redactor = &judge.redactor;
        let home = Some(redacted(redactor, &judge.inspector.home));
        redactor.redact(&mut window, source.role.syntax());
        let source = Source { path: redacted(redactor, &source.path), ..source.clone() };
        let [places, named_places] = [directories, named_places].map(|places| {
            places
                .into_iter()
                .take(MAX_DIRECTORIES)
                .map(|place| redacted_place(redactor, place))
                .collect()
        });
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            unmade => unmade.insert(zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?),
        };
        compressor.include_checksum(true)?;
        let frame = compressor.compress(&window[body])?;
        let modified_at = snapshot.modified_at;
        let frame_bytes = frame.len() as u32;
        Ok(Cleared(
            Append {
                source,
                from,
                to,
                modified_at,
                places,
                named_places,
                home,
                private,
                private_by_policy,
                frame_bytes,
            },
            frame,
        ))
    }

    /// What may be said of a running session. Of a withheld one, not even that it exists.
    pub fn sighting(
        &mut self,
        event: &Event,
        presence: Presence,
        valid_for_seconds: u32,
    ) -> Option<PresenceReport> {
        let scope = self.enrollment.scope;
        let judge = self.judge().ok()?;
        let transcript = event
            .transcript
            .clone()
            .filter(|path| path.is_file() && !judge.allows_all())
            .map(Content::File);
        let cwd =
            event.cwd.clone().filter(|cwd| directories::is_absolute(cwd) && !cwd.contains('\0'));
        let start = Notes::new(cwd.as_slice(), false);
        let notes = match &transcript {
            Some(content) => {
                let transcript = Transcript { key: "", agent: event.agent, content, start };
                judge.survey.notes(transcript, &mut judge.inspector).ok()?
            }
            None => start,
        };
        let Ruling { directories, verdict, is_kept_private, .. } = judge.ruling(None, &notes);
        passes(verdict.mode, scope).ok().map(|()| PresenceReport {
            agent: event.agent,
            session_id: event.session_id.clone(),
            presence,
            observed_at: event.at,
            private: is_kept_private,
            place: directories
                .into_iter()
                .next()
                .map(|place| redacted_place(&judge.redactor, place)),
            can_wake: event.bell.is_some(),
            cloud: false,
            valid_for_seconds,
        })
    }
}

fn passes(mode: Mode, scope: ServerScope) -> Result<(), Stopped> {
    match destination(mode) {
        Some(own) if own == scope => Ok(()),
        other => Err(Stopped::Withheld(other)),
    }
}

fn redacted_place(redactor: &Redactor, place: WorkingDirectory) -> WorkingDirectory {
    let WorkingDirectory { directory, resolved, worktree, checkout, remote } = place;
    let redacted = |name: &str| redacted(redactor, name);
    let [resolved, worktree, checkout, remote] =
        [resolved, worktree, checkout, remote].map(|it| it.as_deref().map(redacted));
    WorkingDirectory { directory: redacted(&directory), resolved, worktree, checkout, remote }
}

/// Redacts before it cuts, since half a secret is not recognized.
fn redacted(redactor: &Redactor, name: &str) -> String {
    text::prefix(&redactor.redact_text(name), MAX_PATH_BYTES).into()
}

/// What a `--repo` value may say to the server: a local folder becomes its repository's name.
pub fn repo_name(given: &str) -> String {
    let redacted = |name: &str| redacted(&Redactor::default(), name);
    let expanded =
        given.strip_prefix("~/").and_then(|rest| Some(crate::home::variable("HOME")?.join(rest)));
    let path = expanded.unwrap_or_else(|| given.into());
    let is_path = path.is_absolute() || path.starts_with(".") || path.starts_with("..");
    let Some(folder) = is_path.then(|| path.canonicalize().ok()).flatten() else {
        return redacted(&path.to_string_lossy());
    };
    let WorkingDirectory { directory, checkout, remote, .. } =
        git::place(&folder.to_string_lossy());
    redacted(&remote.or(checkout).unwrap_or(directory))
}
