//! Finds the directories that a session names, so that rules can be held against them.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::PathBuf;

use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::{Agent, directories};

use crate::discover::{self, Content, Found, RowSink, Rows};

/// Reads transcripts for the directories that they name, each byte once.
#[derive(Default)]
pub struct Survey(HashMap<PathBuf, (u64, Vec<String>)>);

impl Survey {
    pub fn directories(&mut self, transcript: &Content) -> io::Result<Vec<String>> {
        let mut unkept = Default::default();
        let (read, named) = match transcript {
            Content::Rows(rows) => return Ok(directories::named_in(&first_row(rows.as_ref())?)),
            Content::File(path) => self.0.entry(path.clone()).or_default(),
            _ => &mut unkept,
        };
        // Back far enough to see whole a directory that the last look ended in.
        let overlap = 2 * MAX_PATH_BYTES;
        *read = if *read > transcript.snapshot()?.size {
            0
        } else {
            read.saturating_sub(overlap as u64)
        };
        let (mut input, mut window) = (transcript.open_at(*read)?, Vec::new());
        loop {
            window.drain(..window.len().saturating_sub(overlap));
            match (&mut input).take(1024 * 1024).read_to_end(&mut window)? {
                0 => return Ok(named.clone()),
                more => *read += more as u64,
            }
            let new: Vec<String> = directories::named_in(&window)
                .into_iter()
                .filter(|it| !named.contains(it))
                .collect();
            named.extend(new);
        }
    }
}

/// The session above this one, where only its own records say which.
pub fn parent(transcript: &Found) -> io::Result<Option<String>> {
    Ok(match (transcript.source.agent, &transcript.content) {
        (Agent::Codex, rollout) => discover::first_member(rollout, "parent_thread_id"),
        (Agent::Opencode, Content::Rows(rows)) => {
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
