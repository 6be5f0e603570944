//! The person's own say: their rules file, and pausing.

use std::io::ErrorKind;
use std::path::PathBuf;

use rookery_protocol::Code;
use rookery_protocol::rules::{Mode, Rule, Rules};

use crate::{Result, home, io_problem};

pub fn path() -> Result<PathBuf> {
    Ok(home::config_folder()?.join("rules"))
}

/// While this file exists, nothing is shipped.
pub fn pause_path() -> Result<PathBuf> {
    Ok(home::config_folder()?.join("paused"))
}

fn broken(why: &str) -> rookery_protocol::Problem {
    let detail = format!("{} is broken: {why}", path().unwrap_or_default().display());
    Code::BadConfiguration.because(detail, "mend it; nothing is shipped meanwhile")
}

fn read() -> Result<String> {
    let path = path()?;
    match std::fs::read(&path) {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                && !path.is_symlink() =>
        {
            Ok(String::new())
        }
        read => String::from_utf8(read.map_err(io_problem("read", &path))?)
            .map_err(|_| broken("it is not in UTF-8")),
    }
}

/// Rules that cannot be read are an error, never an absence: nothing ships until they are mended.
pub fn load() -> Result<Rules> {
    let (home, mut rules) = (home::user_home()?, Vec::new());
    let (mut default, mut unplaced) = (Mode::Allow, None);
    for (line, number) in read()?.trim_start_matches('\u{feff}').lines().zip(1..) {
        let at_line = |error: &dyn std::fmt::Display| broken(&format!("line {number}: {error}"));
        let mut words = line.split_whitespace();
        let (first, mode) =
            (words.next().map(str::to_lowercase), words.next().unwrap_or_default().parse());
        match first.as_deref() {
            Some("default") => default = mode.map_err(|error| at_line(&error))?,
            Some("unplaced") => unplaced = Some(mode.map_err(|error| at_line(&error))?),
            _ => rules.extend(
                Rule::parse(line, &home.to_string_lossy()).map_err(|error| at_line(&error))?,
            ),
        }
    }
    // A session that cannot be placed might be anywhere.
    let strictest = rules.iter().map(|rule: &Rule| rule.mode).fold(default, Mode::max);
    Ok(Rules { rules, default, unplaced: unplaced.unwrap_or(strictest) })
}

pub fn add(rule: &impl std::fmt::Display) -> Result<()> {
    let (old, path) = (read()?, path()?);
    let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    home::write_private(
        &path.canonicalize().unwrap_or(path),
        format!("{old}{gap}{rule}\n").as_bytes(),
    )
}

pub fn require_unpaused() -> Result<()> {
    let paused = || Code::Paused.because("uploads are paused", "`rookery unpause` resumes them");
    (!pause_path()?.exists()).then_some(()).ok_or_else(paused)
}
