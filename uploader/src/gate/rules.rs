//! The person's own say: their rules file, and pausing.

use std::path::PathBuf;

use rookery_protocol::Code;
use rookery_protocol::rules::{Mode, Rule, Rules};

use crate::{Result, home};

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
    home::read_text(&path()?)
}

/// Rules that cannot be read are an error, never an absence: nothing ships until they are mended.
pub fn load() -> Result<Rules> {
    let (home, mut rules) = (home::user_home()?, Vec::new());
    let (mut default, mut unplaced) = (Mode::Allow, None);
    for (line, number) in read()?.lines().zip(1..) {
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
