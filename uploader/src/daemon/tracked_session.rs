//! Works out a running session's state from its harness's files, for changes that fire no hook,
//! such as an interrupt or a crash.

use std::io::Read;
use std::path::Path;

use jiff::Timestamp;
use rookery_protocol::Agent;
use rookery_protocol::presence::Presence;
use serde::{Deserialize, Serialize};

use crate::caller::ClaudeProcess;
use crate::discover::{self, Content};
use crate::event::SessionEvent;
use crate::platform::process_table::Process;

const TAIL_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub struct TrackedSession {
    /// The latest event that said what it is doing.
    pub event: SessionEvent,
    pub presence: Presence,
    /// Several processes can have one session open, and it ends with the last of them.
    pub processes: Vec<Process>,
    /// Whether Codex's lock file for the thread has been seen. Only then does its absence mean an
    /// end.
    pub was_locked: bool,
}

impl TrackedSession {
    pub fn observe(&mut self) -> Presence {
        let had_process = !self.processes.is_empty();
        self.processes.retain(Process::is_running);
        if (had_process && self.processes.is_empty()) || self.has_lost_its_lock() {
            Presence::Ended
        } else if self.presence == Presence::Busy && self.was_interrupted() {
            Presence::Idle
        } else {
            self.presence
        }
    }

    /// Codex's terminal sessions share one process, which outlives them.
    fn has_lost_its_lock(&mut self) -> bool {
        let root = discover::root(Agent::Codex).ok().filter(|_| self.event.agent == Agent::Codex);
        let is_locked = root.is_some_and(|root| {
            root.join(format!("thread-writer-locks/{}.lock", self.event.session_id)).exists()
        });
        std::mem::replace(&mut self.was_locked, is_locked) && !is_locked
    }

    fn was_interrupted(&self) -> bool {
        let is_newer = |path: &Path| {
            let written = path.metadata().and_then(|metadata| metadata.modified()).ok();
            written
                .and_then(|time| Timestamp::try_from(time).ok())
                .is_some_and(|time| time > self.event.at)
        };
        match self.event.agent {
            Agent::Claude => self.processes.iter().any(|process| {
                let says_idle = |claude: ClaudeProcess| {
                    claude.session_id == self.event.session_id
                        && claude.status.as_deref() == Some("idle")
                };
                ClaudeProcess::path(process.pid).is_some_and(|path| is_newer(&path))
                    && ClaudeProcess::read(process.pid).is_some_and(says_idle)
            }),
            Agent::Codex => self
                .event
                .transcript
                .as_deref()
                .is_some_and(|path| is_newer(path) && ends_aborted(path).unwrap_or(false)),
            _ => false,
        }
    }
}

fn ends_aborted(rollout: &Path) -> std::io::Result<bool> {
    let content = Content::File(rollout.into());
    let mut tail = Vec::new();
    content
        .open_at(content.snapshot()?.size.saturating_sub(TAIL_BYTES))?
        .take(TAIL_BYTES)
        .read_to_end(&mut tail)?;
    let last =
        |event: &str| memchr::memmem::rfind(&tail, format!("\"type\":\"{event}\"").as_bytes());
    Ok(last("turn_aborted") > last("task_started"))
}
