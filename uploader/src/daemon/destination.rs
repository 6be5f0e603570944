//! The way to one scope's server. Routes share nothing, so one that is down delays only itself.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rookery_protocol::{Code, Problem, ServerScope, SourceRole};

use super::queue::Queue;
use super::{DaemonEvent, Shared, lock, log};
use crate::discover::LocalSource;
use crate::enrollment::Enrollment;
use crate::sync::SourceOutcome;

pub struct Destination {
    pub enrollment: Enrollment,
    pub queue: Queue,
    /// Why each lane is stalled.
    pub stalls: Mutex<[Option<String>; 2]>,
    is_revoked: AtomicBool,
    /// On the local route, hashes of the keys of the transcripts that it has passed over.
    passed_over: Mutex<HashSet<u64>>,
}

impl Destination {
    /// The team's, then the personal server's if it is meant to run.
    pub fn all(team: Enrollment) -> Vec<Self> {
        // The team's route must not depend on it; `status` and `doctor` report a broken file.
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

    /// Then its threads end.
    pub fn is_revoked(&self) -> bool {
        self.is_revoked.load(Ordering::SeqCst)
    }

    /// With its last route the daemon ends, and well, so that its service does not start it again.
    pub fn end_if_revoked(&self, problem: &Problem, shared: &Shared) {
        if problem.code == Code::Revoked && !self.is_revoked.swap(true, Ordering::SeqCst) {
            let scope = self.enrollment.scope;
            let Problem { detail, hint, .. } = problem;
            log(&format!("{scope} scope: stopping, because {detail}; {hint}"));
            lock(&shared.status).stalled_in(scope).replace(detail.clone());
            if shared.destinations.iter().all(Self::is_revoked) {
                let _ = shared.daemon_events.send(DaemonEvent::Stop);
            }
        }
    }
}
