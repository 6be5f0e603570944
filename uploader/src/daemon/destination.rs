//! One server that the daemon ships to. Destinations share nothing, so one that is down delays only
//! itself.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rookery_protocol::{Code, Problem, ServerScope, SourceRole};

use super::queue::Queue;
use super::{DaemonEvent, DaemonState, lock, log};
use crate::discover::LocalSource;
use crate::enrollment::Enrollment;
use crate::sync::SourceOutcome;

pub struct Destination {
    pub enrollment: Enrollment,
    pub queue: Queue,
    /// Why the worker for each priority is stalled, if it is.
    pub stalls: Mutex<[Option<String>; 2]>,
    is_revoked: AtomicBool,
    /// For the personal server, hashes of the keys of the transcripts that were withheld from it.
    passed_over: Mutex<HashSet<u64>>,
}

impl Destination {
    /// The team's server, and then the personal server if that is meant to run.
    pub fn all(team: Enrollment) -> Vec<Self> {
        // A broken personal enrollment must not stop the team's uploads. `status` and `doctor`
        // report it.
        let personal =
            Enrollment::personal().ok().flatten().filter(|enrollment| enrollment.client().is_ok());
        let personal = personal.filter(|enrollment| {
            enrollment.launch.as_ref().is_none_or(|launch| !launch.is_stopped)
        });
        let destination = |enrollment| Self {
            enrollment,
            queue: Queue::default(),
            stalls: Mutex::default(),
            is_revoked: false.into(),
            passed_over: Mutex::default(),
        };
        [team].into_iter().chain(personal).map(destination).collect()
    }

    /// Whether the personal server has just taken a transcript that was not for it before.
    pub fn has_turned_local(&self, found: &LocalSource, outcome: &SourceOutcome) -> bool {
        if self.enrollment.scope != ServerScope::Local
            || found.source.role != SourceRole::Transcript
        {
            return false;
        }
        let mut passed_over = lock(&self.passed_over);
        let key = passed_over.hasher().hash_one(&found.source.key);
        if matches!(outcome, SourceOutcome::Withheld(_)) {
            passed_over.insert(key);
        }
        matches!(outcome, SourceOutcome::Shipped { .. }) && passed_over.remove(&key)
    }

    /// Once the device is revoked, this destination's threads end.
    pub fn is_revoked(&self) -> bool {
        self.is_revoked.load(Ordering::SeqCst)
    }

    /// When every destination is revoked the daemon exits with success, so that its service does
    /// not start it again.
    pub fn end_if_revoked(&self, problem: &Problem, shared: &DaemonState) {
        if problem.code == Code::Revoked && !self.is_revoked.swap(true, Ordering::SeqCst) {
            let scope = self.enrollment.scope;
            let Problem { detail, hint, .. } = problem;
            log(&format!("{}: stopping, because {detail}; {hint}", self.enrollment.url));
            lock(&shared.status).stalled_in(scope).replace(detail.clone());
            if shared.destinations.iter().all(Self::is_revoked) {
                let _ = shared.daemon_events.send(DaemonEvent::Stop);
            }
        }
    }
}
