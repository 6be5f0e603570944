//! The log of hooks that failed. A hook says nothing to its harness, so this is its only trace.
//!
//! Each failure is one line of JSON, added in one write, so hooks that run at once need no lock.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rookery_protocol::Agent;
use rookery_protocol::redact::{Syntax, redact};
use rookery_protocol::text::{one_line, pluralize};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{files, home, platform};

/// A full log becomes the old one, so both together take about twice this.
const MAX_LOG_BYTES: u64 = 32 * 1024;
const MAX_DETAIL_BYTES: usize = 400;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    BadInput,
    Timeout,
    Panic,
    /// The daemon has crashed, or does not answer.
    Daemon,
    /// A server cannot be reached, or has refused.
    Server,
    /// A file or a setting of this device cannot be used.
    Device,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct HookFailure {
    pub at: Timestamp,
    pub agent: Option<Agent>,
    /// The harness's name for the event, if the hook got that far.
    pub event: Option<String>,
    pub kind: FailureKind,
    /// It never quotes the hook's input.
    pub detail: String,
}

/// The latest of some failures that had the same harness and the same cause.
#[derive(Serialize)]
pub struct RepeatedFailure {
    #[serde(flatten)]
    pub latest: HookFailure,
    pub count: u64,
}

impl RepeatedFailure {
    pub fn describe(&self) -> String {
        let HookFailure { at, agent, event, detail, .. } = &self.latest;
        let words = [agent.map(Agent::as_str), event.as_deref(), Some("hook")];
        let hook = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
        format!("{at:.0} {hook}: {detail} ({})", pluralize(self.count, "time"))
    }
}

pub fn path() -> Result<PathBuf> {
    Ok(home::state_folder()?.join("hooks.log"))
}

fn old(path: &Path) -> PathBuf {
    path.with_extension("log.old")
}

/// Failure is ignored, because a sandbox may have nowhere to write.
pub fn append(failure: HookFailure) {
    let _ = path().map(|path| append_to(&path, failure));
}

fn append_to(path: &Path, failure: HookFailure) -> io::Result<()> {
    let mut detail = failure.detail.into_bytes();
    redact(&mut detail, Syntax::Text);
    let detail = one_line(&files::lossy_text(&detail), MAX_DETAIL_BYTES);
    let line = serde_json::to_string(&HookFailure { detail, ..failure })?;
    platform::create_private_folders(path.parent().unwrap_or(path))?;
    let mut log = platform::append_to_private_file(path)?;
    log.write_all(format!("{line}\n").as_bytes())?;
    // Under the lock, the name still leads to a full log only if nobody else has moved it.
    let is_full = |file: fs::Metadata| file.len() >= MAX_LOG_BYTES;
    if is_full(log.metadata()?) && log.try_lock().is_ok() && is_full(path.metadata()?) {
        fs::rename(path, old(path))?;
    }
    Ok(())
}

/// The failures of the last week, newest first. A damaged line is passed over.
pub fn recent() -> Vec<RepeatedFailure> {
    path().map(|path| recent_in(&path)).unwrap_or_default()
}

fn recent_in(path: &Path) -> Vec<RepeatedFailure> {
    let mut bytes = Vec::new();
    for log in [old(path), path.into()].iter().flat_map(File::open) {
        let _ = log.take(MAX_LOG_BYTES * 4).read_to_end(&mut bytes);
        bytes.push(b'\n');
    }
    let lines = bytes.rsplit(|byte| *byte == b'\n');
    let failures = lines.filter_map(|line| serde_json::from_slice::<HookFailure>(line).ok());
    let mut repeated: Vec<RepeatedFailure> = Vec::new();
    for failure in failures.filter(|failure| failure.at.duration_until(Timestamp::now()) < MAX_AGE)
    {
        let same = repeated.iter_mut().find(|known| {
            known.latest.agent == failure.agent && known.latest.detail == failure.detail
        });
        match same {
            Some(known) => known.count += 1,
            None => repeated.push(RepeatedFailure { latest: failure, count: 1 }),
        }
    }
    repeated
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(detail: &str) -> HookFailure {
        let kind = FailureKind::Server;
        HookFailure { at: Timestamp::now(), agent: None, event: None, kind, detail: detail.into() }
    }

    #[test]
    fn many_writers_leave_a_bounded_log_of_whole_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hooks.log");
        std::thread::scope(|threads| {
            for _ in 0..8 {
                threads.spawn(|| {
                    (0..200).for_each(|_| drop(append_to(&path, failure(&"long ".repeat(999)))))
                });
            }
        });
        append_to(&path, failure("the last")).unwrap();
        let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
        let text = read(&old(&path)) + &read(&path);
        assert!((MAX_LOG_BYTES..MAX_LOG_BYTES * 4).contains(&(text.len() as u64)));
        let recent = recent_in(&path);
        assert_eq!(recent[0].latest.detail, "the last");
        assert_eq!(recent[1].count + 1, text.lines().count() as u64);
        assert!(!platform::is_open_to_others(&old(&path)));
    }

    #[test]
    fn secrets_are_masked_and_old_or_damaged_lines_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hooks.log");
        fs::write(&path, b"{\"at\":\xff\n").unwrap();
        append_to(&path, HookFailure { at: Timestamp::UNIX_EPOCH, ..failure("long ago") }).unwrap();
        append_to(&path, failure(&format!("it said ghp_{}", "Zq7x".repeat(9)))).unwrap();
        let recent = recent_in(&path);
        assert_eq!(recent.len(), 1);
        assert!(!recent[0].latest.detail.contains("Zq7xZq7x"));
    }
}
