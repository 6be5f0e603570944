//! Follows the sessions that hooks have told of, and keeps the server told.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_APPENDS;
use rookery_protocol::presence::{Presence, PresenceReports};

use super::evidence::Tracked;
use super::mail::Mail;
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::gate::Gate;
use crate::hook::{Event, UNATTENDED_SECONDS};
use crate::{Result, home};

const LOOK_EVERY: Duration = Duration::from_secs(2);
const REPEAT_EVERY: Duration = Duration::from_secs(30);
/// Three repeats, so that one lost request changes nothing.
const VALID_SECONDS: u32 = 90;

pub struct Tracker {
    client: Client,
    gate: Gate,
    /// Kept on disk, so that the next daemon can end the sessions that ended meanwhile.
    file: PathBuf,
    sessions: Vec<Tracked>,
    is_changed: bool,
    report_at: Instant,
}

impl Tracker {
    pub fn new(enrollment: &Enrollment, client: Client) -> Result<Self> {
        let file = enrollment.state_file("presence.json")?;
        let sessions = home::read_json(&file, "").ok().flatten().unwrap_or_default();
        Ok(Self {
            client,
            gate: Gate::new(enrollment),
            file,
            sessions,
            is_changed: false,
            report_at: Instant::now(),
        })
    }

    /// `mail` is kept told of the sessions that could be woken.
    pub fn run(mut self, events: &Receiver<Event>, mail: Option<&Mail>) {
        loop {
            self.look();
            if let Some(mail) = mail {
                let idle = self.sessions.iter().filter(|it| it.presence == Presence::Idle);
                mail.set_sleepers(
                    idle.map(|it| &it.event).filter(|it| it.bell.is_some()).cloned().collect(),
                );
            }
            if std::mem::take(&mut self.is_changed) {
                self.report_at = Instant::now();
                self.save();
            }
            if !self.sessions.is_empty()
                && Instant::now() >= self.report_at
                && self.client.pause_asked().is_none()
            {
                self.report_at = Instant::now()
                    + match self.report() {
                        Ok(()) => REPEAT_EVERY,
                        Err(problem) if problem.code == Code::Revoked => return,
                        Err(_) => LOOK_EVERY,
                    };
            }
            let first = match events.recv_timeout(if self.sessions.is_empty() {
                Duration::MAX
            } else {
                LOOK_EVERY
            }) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            first.into_iter().chain(events.try_iter()).for_each(|event| self.hear(event));
        }
    }

    fn hear(&mut self, mut event: Event) {
        let Some(mut presence) = event.presence else { return };
        let known = self.sessions.iter().position(|it| {
            it.event.agent == event.agent && it.event.session_id == event.session_id
        });
        let (before, mut processes, was_locked, bell) =
            match known.map(|at| self.sessions.swap_remove(at)) {
                Some(old) => (Some(old.presence), old.processes, old.was_locked, old.event.bell),
                None => (None, Vec::new(), false, None),
            };
        // Only a boundary looks for the bell, and a process that leaves takes its own along.
        if !event.is_boundary {
            event.bell.clone_from(&bell);
        } else if presence == Presence::Ended {
            event.bell = bell.clone().filter(|it| Some(&it.harness) != event.harness.as_ref());
        }
        let count = processes.len();
        processes.retain(|process| Some(process) != event.harness.as_ref());
        match (presence, before) {
            (Presence::Ended, Some(before)) if event.harness.is_some() && !processes.is_empty() => {
                presence = before
            }
            (Presence::Ended, _) => processes.clear(),
            _ => processes.extend(event.harness.clone()),
        }
        self.is_changed |=
            before != Some(presence) || processes.len() != count || bell != event.bell;
        self.sessions.push(Tracked { event, presence, processes, was_locked });
    }

    fn look(&mut self) {
        for session in self.sessions.iter_mut().filter(|it| it.presence != Presence::Ended) {
            let now = session.observe();
            let unheard = session.event.bell.take_if(|it| !session.processes.contains(&it.harness));
            self.is_changed |= unheard.is_some();
            if now != session.presence {
                (session.presence, session.event.at, self.is_changed) =
                    (now, Timestamp::now(), true);
            }
        }
    }

    fn report(&mut self) -> Result<()> {
        self.gate.refresh(&self.client)?;
        // With no process to watch, nothing is known beyond what its hook said, so that is said once.
        let sightings = self.sessions.iter().filter_map(|session| {
            let seconds =
                if session.processes.is_empty() { UNATTENDED_SECONDS } else { VALID_SECONDS };
            self.gate.sighting(&session.event, session.presence, seconds)
        });
        for some in sightings.collect::<Vec<_>>().chunks(MAX_APPENDS) {
            self.client.post_for(
                "/v1/presence",
                &PresenceReports { sessions: some.to_vec() },
                "*/*",
            )?;
        }
        let count = self.sessions.len();
        self.sessions.retain(|it| it.presence != Presence::Ended && !it.processes.is_empty());
        if self.sessions.len() != count {
            self.save();
        }
        Ok(())
    }

    fn save(&self) {
        let _ = home::write_private(
            &self.file,
            &serde_json::to_vec(&self.sessions).unwrap_or_default(),
        );
    }
}
