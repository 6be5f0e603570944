//! The names of Codex's transcripts, which it calls rollouts.
//!
//! A thread begins in `rollout-TIME-THREAD.jsonl`. Each revert continues it in a new file,
//! `rollout-TIME-THREAD_ROLLOUT.jsonl`, whose header says how much of an earlier file still holds.

use crate::Agent;
use crate::sync::Source;

const UUID_LENGTH: usize = 36;

/// A thread's rollouts sort in the order in which they were begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rollout<'a> {
    pub thread_id: &'a str,
    /// A revert began this file.
    pub is_continuation: bool,
    /// What other rollouts call this one. In a thread's first, it is the thread's id. It starts with
    /// the time in UTC, whereas the time in the file's name is local.
    pub id: &'a str,
}

impl<'a> Rollout<'a> {
    /// Returns `None` if the file's name does not end with an id.
    pub fn of_path(path: &'a str) -> Option<Self> {
        let name = path.rsplit(['/', '\\']).next()?;
        let stem = name.trim_end_matches(".zst").strip_suffix(".jsonl")?;
        let (prefix, id) = split_id(stem)?;
        Some(match prefix.strip_suffix('_').and_then(split_id) {
            Some((_, thread_id)) => Self { thread_id, is_continuation: true, id },
            None => Self { thread_id: id, is_continuation: false, id },
        })
    }

    /// Returns `None` unless a revert began this file.
    pub fn continuation(path: &'a str) -> Option<Self> {
        Self::of_path(path).filter(|rollout| rollout.is_continuation)
    }
}

impl Source {
    /// Returns `None` unless this is a file that a revert of a Codex thread began.
    pub fn continuation(&self) -> Option<Rollout<'_>> {
        Rollout::continuation(&self.path).filter(|_| self.agent == Agent::Codex)
    }
}

fn split_id(text: &str) -> Option<(&str, &str)> {
    let (before, id) = text.split_at_checked(text.len().checked_sub(UUID_LENGTH)?)?;
    uuid::Uuid::try_parse(id).is_ok().then_some((before, id))
}
