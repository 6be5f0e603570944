//! Tracks the sessions that hooks have reported, and tells the server which are busy, idle or
//! ended.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_APPENDS;
use rookery_protocol::presence::{Presence, PresenceReports};

use super::mailbox::Mailbox;
use super::tracked_session::TrackedSession;
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::event::{SessionEvent, UNMONITORED_VALID_SECONDS};
use crate::files;
use crate::gate::Gate;
use crate::http::{Client, Method};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const REPORT_INTERVAL: Duration = Duration::from_secs(30);
/// This covers three reports, so that one lost request changes nothing.
const VALID_SECONDS: u32 = 90;

pub struct PresenceTracker {
    client: Client,
    gate: Gate,
    /// The sessions are saved here, so that the next daemon can report those that ended meanwhile.
    file: PathBuf,
    sessions: Vec<TrackedSession>,
    is_changed: bool,
    report_at: Instant,
}

impl PresenceTracker {
    pub fn new(enrollment: &Enrollment, client: Client) -> Result<Self> {
        let file = enrollment.state_file("presence.json")?;
        let sessions = files::read_json(&file, "").ok().flatten().unwrap_or_default();
        Ok(Self {
            client,
            gate: Gate::new(enrollment),
            file,
            sessions,
            is_changed: false,
            report_at: Instant::now(),
        })
    }

    /// `mail` is kept up to date with the idle sessions that could be woken.
    pub fn run(mut self, events: &Receiver<SessionEvent>, mail: Option<&Mailbox>) {
        loop {
            self.refresh();
            if let Some(mail) = mail {
                let idle =
                    self.sessions.iter().filter(|session| session.presence == Presence::Idle);
                mail.set_idle_sessions(
                    idle.map(|session| &session.event)
                        .filter(|event| event.waker.is_some())
                        .cloned()
                        .collect(),
                );
            }
            if std::mem::take(&mut self.is_changed) {
                self.report_at = Instant::now();
                self.save();
            }
            if !self.sessions.is_empty()
                && Instant::now() >= self.report_at
                && self.client.requested_pause().is_none()
            {
                self.report_at = Instant::now()
                    + match self.report() {
                        Ok(()) => REPORT_INTERVAL,
                        Err(problem) if problem.code == Code::Revoked => return,
                        Err(_) => POLL_INTERVAL,
                    };
            }
            let first = match events.recv_timeout(if self.sessions.is_empty() {
                Duration::MAX
            } else {
                POLL_INTERVAL
            }) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            first.into_iter().chain(events.try_iter()).for_each(|event| self.record(event));
        }
    }

    fn record(&mut self, mut event: SessionEvent) {
        let Some(mut presence) = event.presence else { return };
        let known = self.sessions.iter().position(|session| {
            session.event.agent == event.agent && session.event.session_id == event.session_id
        });
        let old = known.map(|index| self.sessions.swap_remove(index));
        let before = old.as_ref().map(|old| old.presence);
        let was_locked = old.as_ref().is_some_and(|old| old.was_locked);
        let waker = old.as_ref().and_then(|old| old.event.waker.clone());
        let mut processes = old.map(|old| old.processes).unwrap_or_default();
        // Only an event at the start or end of a turn has a waker. When a process ends, its waker
        // goes with it.
        if !event.is_boundary {
            event.waker.clone_from(&waker);
        } else if presence == Presence::Ended {
            event.waker =
                waker.clone().filter(|waker| Some(&waker.harness) != event.harness.as_ref());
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
            before != Some(presence) || processes.len() != count || waker != event.waker;
        self.sessions.push(TrackedSession { event, presence, processes, was_locked });
    }

    fn refresh(&mut self) {
        for session in
            self.sessions.iter_mut().filter(|session| session.presence != Presence::Ended)
        {
            let now = session.observe();
            let unheard =
                session.event.waker.take_if(|waker| !session.processes.contains(&waker.harness));
            self.is_changed |= unheard.is_some();
            if now != session.presence {
                session.presence = now;
                session.event.at = Timestamp::now();
                self.is_changed = true;
            }
        }
    }

    fn report(&mut self) -> Result<()> {
        self.gate.refresh(&self.client)?;
        // A session with no process to watch is reported once, for longer, because nothing more can
        // be learned about it.
        let reports = self.sessions.iter().filter_map(|session| {
            let seconds = if session.processes.is_empty() {
                UNMONITORED_VALID_SECONDS
            } else {
                VALID_SECONDS
            };
            self.gate.presence_report(&session.event, session.presence, seconds)
        });
        for some in reports.collect::<Vec<_>>().chunks(MAX_APPENDS) {
            self.client.execute(
                Method::POST,
                "/v1/presence",
                &PresenceReports { sessions: some.to_vec() },
            )?;
        }
        let count = self.sessions.len();
        self.sessions
            .retain(|session| session.presence != Presence::Ended && !session.processes.is_empty());
        if self.sessions.len() != count {
            self.save();
        }
        Ok(())
    }

    fn save(&self) {
        let _ = files::write_private(
            &self.file,
            &serde_json::to_vec(&self.sessions).unwrap_or_default(),
        );
    }
}
