//! Records commits that a session's command makes without printing their ids. Hooks compare git's
//! reflog before and after the command, and add what is new to a side file of the session.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use rookery_protocol::trace::{HookedCommit, is_commit_id};

use crate::{files, git, home};

/// The git commands that make commits. Their reflog entries start with the same words.
const COMMIT_VERBS: &[&str] = &["commit", "cherry-pick", "revert"];

/// Only such scripts are watched. Any other could run for minutes, while the user commits in the
/// same worktree.
pub fn may_commit(script: &str) -> bool {
    script.split(['\n', ';', '&', '|', '(']).any(|command| {
        let mut words = command.split_whitespace().skip_while(|word| word.contains('='));
        let mut arguments = words
            .next()
            .filter(|word| word.rsplit('/').next() == Some("git"))
            .map(|_| words)
            .into_iter()
            .flatten();
        arguments
            .find(|word| !word.starts_with('-') && !word.contains('='))
            .is_some_and(|word| COMMIT_VERBS.contains(&word))
    })
}

fn mark(session: &str) -> Option<PathBuf> {
    Some(home::state_folder().ok()?.join("marks").join(format!("{session}.reflog")))
}

pub fn before(session: &str, directory: &Path) -> Option<()> {
    let reflog = git::git_folder(directory)?.join("logs/HEAD");
    let length = reflog.metadata().map_or(0, |metadata| metadata.len());
    files::write_unsynced(&mark(session)?, &serde_json::to_vec(&(reflog, length)).ok()?).ok()
}

pub fn after(agent: Agent, session: &str, script: &str) -> Option<()> {
    let mark = mark(session)?;
    let (reflog, length): (PathBuf, u64) = files::read_json(&mark, "").ok()??;
    fs::remove_file(mark).ok()?;
    let mut file = File::open(reflog).ok()?;
    let mut added = Vec::new();
    file.seek(SeekFrom::Start(length))
        .and_then(|_| file.take(1 << 20).read_to_end(&mut added))
        .ok()?;
    let added = String::from_utf8_lossy(&added);
    let made = added.lines().filter_map(|line| {
        let (ids, action) = line.split_once('\t')?;
        COMMIT_VERBS.iter().find(|verb| action.starts_with(*verb) && script.contains(*verb))?;
        ids.split(' ').nth(1).filter(|id| is_commit_id(id))
    });
    let line = |id: &str| {
        serde_json::json!(HookedCommit { commit: id.into(), time: jiff::Timestamp::now() })
            .to_string()
            + "\n"
    };
    let lines = Some(made.map(line).collect::<String>()).filter(|lines| !lines.is_empty())?;
    let folder = home::hooked_commits_folder(agent)
        .ok()
        .filter(|folder| files::create_folder(folder).is_ok())?;
    File::options()
        .append(true)
        .create(true)
        .open(folder.join(session))
        .ok()?
        .write_all(lines.as_bytes())
        .ok()
}
