//! Finds the directories that a session names, so that rules can be held against them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::PathBuf;

use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::sync::Place;
use rookery_protocol::{Agent, directories};
use serde::{Deserialize, Serialize};

use crate::discover::{self, Content, Found, RowSink, Rows};
use crate::enrollment::Enrollment;
use crate::home;

/// Reads transcripts for the directories that they name, each byte once.
#[derive(Default)]
pub struct Survey(HashMap<PathBuf, Surveyed>);

#[derive(Default, Serialize, Deserialize)]
struct Surveyed {
    read: u64,
    named: Vec<Place>,
    /// Of the file just before it was last read.
    fingerprint: String,
}

const FILE: &str = "survey.json";

impl Survey {
    /// The personal server holds little of the history, so without this each sync would read the
    /// rest again to judge it. Only unchanged files are taken on trust.
    pub fn load(enrollment: &Enrollment) -> Self {
        let saved = enrollment.state_file(FILE).and_then(|path| home::read_json(&path, ""));
        let mut files: HashMap<PathBuf, Surveyed> = saved.ok().flatten().unwrap_or_default();
        files.retain(|path, it| {
            Content::File(path.clone())
                .snapshot()
                .is_ok_and(|now| now.fingerprint == it.fingerprint && now.size == it.read)
        });
        Self(files)
    }

    pub fn save(&self, enrollment: &Enrollment) {
        let json = serde_json::to_vec(&self.0).unwrap_or_default();
        let _ = enrollment.state_file(FILE).and_then(|path| home::write_private(&path, &json));
    }

    pub fn directories(&mut self, transcript: &Content) -> io::Result<Vec<Place>> {
        let mut unkept = Default::default();
        let Surveyed { read, named, fingerprint } = match transcript {
            Content::Rows(rows) => return Ok(directories::named_in(&first_row(rows.as_ref())?)),
            Content::File(path) => self.0.entry(path.clone()).or_default(),
            _ => &mut unkept,
        };
        // Back far enough to see whole a directory that the last look ended in.
        let overlap = 2 * MAX_PATH_BYTES;
        let now = transcript.snapshot()?;
        if *read == now.size && *fingerprint == now.fingerprint {
            return Ok(named.clone());
        }
        *fingerprint = now.fingerprint;
        *read = if *read > now.size { 0 } else { read.saturating_sub(overlap as u64) };
        let (mut input, mut window) = (transcript.open_at(*read)?, Vec::new());
        loop {
            window.drain(..window.len().saturating_sub(overlap));
            match (&mut input).take(1024 * 1024).read_to_end(&mut window)? {
                0 => return Ok(named.clone()),
                more => *read += more as u64,
            }
            let new: Vec<Place> = directories::named_in(&window)
                .into_iter()
                .filter(|it| !named.iter().any(|known| known.directory == it.directory))
                .collect();
            named.extend(new);
        }
    }
}

/// The session above this one, where only its own records say which.
pub fn parent(transcript: &Found) -> io::Result<Option<String>> {
    Ok(match (transcript.source.agent, &transcript.content) {
        (Agent::Codex, rollout) => discover::first_member(rollout, "parent_thread_id"),
        (Agent::Droid, log) => discover::first_member(log, "callingSessionId"),
        (Agent::Custom, log) => discover::first_member(log, "parent"),
        (Agent::Opencode | Agent::Cline, Content::Rows(rows)) => {
            let head: serde_json::Value =
                serde_json::from_slice(&first_row(rows.as_ref())?).unwrap_or_default();
            head["parent"].as_str().filter(|id| !id.is_empty()).map(Into::into)
        }
        _ => None,
    })
}

/// A store's first row is the session's own, which says where it ran.
fn first_row(rows: &dyn Rows) -> io::Result<Vec<u8>> {
    struct First(Vec<u8>);
    impl RowSink for First {
        fn wants(&mut self, _: &str, _: &str) -> bool {
            self.0.is_empty()
        }

        fn put(&mut self, line: &[u8]) -> io::Result<()> {
            self.0 = line.into();
            Ok(())
        }
    }
    let mut first = First(Vec::new());
    rows.export(&mut first).map(|()| first.0)
}
