//! The person's own rules file, and the directories of a session that it is held against.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::PathBuf;

use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::rules::Rule;
use rookery_protocol::{Code, directories};

use crate::discover::{Content, RowSink};
use crate::{Result, home, io_problem};

pub fn path() -> Result<PathBuf> {
    Ok(home::config_folder()?.join("rules"))
}

/// Rules that cannot be read are an error, never an absence: nothing ships until they are mended.
pub fn load() -> Result<Vec<Rule>> {
    let path = path()?;
    let bytes = match std::fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(Vec::new());
        }
        read => read.map_err(io_problem("read", &path))?,
    };
    let broken = |why: String| {
        Code::BadConfiguration.because(
            format!("{} is broken: {why}", path.display()),
            "mend it; nothing is shipped meanwhile",
        )
    };
    let text = String::from_utf8(bytes).map_err(|_| broken("it is not in UTF-8".into()))?;
    let home = home::user_home()?;
    let rule = |(line, number): (&str, usize)| {
        Rule::parse(line, &home.to_string_lossy())
            .map_err(|error| broken(format!("line {number}: {error}")))
            .transpose()
    };
    text.lines().zip(1..).filter_map(rule).collect()
}

/// Reads transcripts for the directories that they name, each byte once.
#[derive(Default)]
pub struct Survey(HashMap<PathBuf, (u64, Vec<String>)>);

impl Survey {
    pub fn directories(&mut self, transcript: &Content) -> io::Result<Vec<String>> {
        let mut unkept = Default::default();
        let (read, named) = match transcript {
            Content::Rows(rows) => {
                let mut first = FirstRow(None);
                return rows.export(&mut first).map(|()| first.0.unwrap_or_default());
            }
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

/// A store's first row is the session's own, which says where it ran.
struct FirstRow(Option<Vec<String>>);

impl RowSink for FirstRow {
    fn wants(&mut self, _: &str, _: &str) -> bool {
        self.0.is_none()
    }

    fn put(&mut self, line: &[u8]) -> io::Result<()> {
        self.0 = Some(directories::named_in(line));
        Ok(())
    }
}
