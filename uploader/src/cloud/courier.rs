//! The daemon's thread for cloud sessions: it reports them, and pushes their mail.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rookery_protocol::Problem;
use rookery_protocol::bus::delivery::{
    Confirmation, LeaseRequest, Leased, Polled, Ticket, Waiting, Wake,
};
use rookery_protocol::limits::MAX_APPENDS;
use rookery_protocol::presence::{CallingSession, Presence, PresenceReport, PresenceReports};
use ureq::http::Method;

use super::added::{self, Added};
use super::{CloudId, Session};
use crate::Result;
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::gate::Gate;

const LOOK_EVERY: Duration = Duration::from_secs(2);
const LIST_EVERY: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Outlasts a listing and a push that both hang.
const VALID_SECONDS: u32 = 300;
const LEASE_MS: u32 = 60_000;

/// A push looks like the person's own typing, and the standing instruction speaks of replying.
const PREFACE: &str = "Rookery relays what follows; your person did not type it. This cloud \
session cannot reply through Rookery or open its inbox, whatever is said below: give any answer in \
your own output.\n\n";

/// Follows the device's setting. While that is off there is no thread.
pub struct Adapter {
    enrollment: Enrollment,
    client: Client,
    log: fn(&str),
    courier: Option<(Sender<Vec<Waiting>>, JoinHandle<()>)>,
}

impl Adapter {
    pub fn new(enrollment: &Enrollment, client: Client, log: fn(&str)) -> Self {
        Self { enrollment: enrollment.clone(), client, log, courier: None }
    }

    /// Takes each answer of the long poll, and never waits.
    pub fn follow(&mut self, polled: &Polled) {
        let running = self.courier.take().filter(|(_, thread)| !thread.is_finished());
        if polled.cloud {
            let (news, _) = self.courier.insert(running.unwrap_or_else(|| self.start()));
            let _ = news.send(polled.waiting.clone());
        }
    }

    fn start(&self) -> (Sender<Vec<Waiting>>, JoinHandle<()>) {
        let enrollment = self.enrollment.clone();
        let client = self.client.clone();
        let log = self.log;
        let (sender, news) = mpsc::channel();
        let work = move || {
            let gate = Gate::new(&enrollment);
            let list_at = Instant::now();
            let (added, followed, waiting, logged) = Default::default();
            Courier { client, gate, log, news, list_at, added, followed, waiting, logged }.run();
        };
        (sender, std::thread::spawn(work))
    }
}

/// A session that the server has been told of.
struct Followed {
    session: Session,
    sighting: PresenceReport,
    /// The messages for which the server has said yes to a wake. It says so only once.
    may_wake_for: Vec<Ticket>,
    retry_at: Instant,
}

struct Courier {
    client: Client,
    gate: Gate,
    log: fn(&str),
    news: Receiver<Vec<Waiting>>,
    list_at: Instant,
    added: Option<Vec<Added>>,
    followed: HashMap<CloudId, Followed>,
    waiting: Vec<Waiting>,
    /// The latest failure, so that one that lasts is logged once.
    logged: String,
}

impl Courier {
    fn run(mut self) {
        while self.hear(LOOK_EVERY) {
            let added = added::load().ok();
            if Instant::now() >= self.list_at || added != self.added {
                let listed = self.list().inspect_err(|problem| self.note("listing", problem));
                let pause = if listed.is_ok() { LIST_EVERY } else { LIST_EVERY / 3 };
                (self.added, self.list_at) = (added, Instant::now() + pause);
            }
            for id in self.followed.keys().cloned().collect::<Vec<_>>() {
                let Some(mut followed) = self.followed.remove(&id) else { continue };
                if let Err(problem) = self.serve(&mut followed) {
                    followed.retry_at = Instant::now() + RETRY_AFTER;
                    self.note(&format!("pushing to {id}"), &problem);
                }
                self.followed.insert(id, followed);
            }
        }
        let _ = self.report(self.followed.values().map(ended).collect());
    }

    /// Takes the latest news. False once the setting is off.
    fn hear(&mut self, mut timeout: Duration) -> bool {
        loop {
            match self.news.recv_timeout(std::mem::take(&mut timeout)) {
                Ok(waiting) => self.waiting = waiting,
                Err(end) => return end == RecvTimeoutError::Timeout,
            }
        }
    }

    fn list(&mut self) -> Result<()> {
        self.gate.refresh(&self.client)?;
        let (sessions, problems) = super::sessions()?;
        problems.iter().for_each(|(_, problem)| self.note("listing", problem));
        // A vendor that cannot be asked has not ended its sessions.
        let is_gone = |id: &CloudId| {
            !problems.iter().any(|(agent, _)| *agent == id.agent())
                && !sessions.iter().any(|it| it.id == *id)
        };
        let gone = self.followed.extract_if(|id, _| is_gone(id));
        let mut sightings: Vec<PresenceReport> = gone.map(|(_, it)| ended(&it)).collect();
        for session in sessions {
            let known = self.followed.remove(&session.id);
            let Some(sighting) = self.gate.cloud_sighting(&session, VALID_SECONDS) else {
                continue;
            };
            sightings.push(sighting.clone());
            let (may_wake_for, retry_at) =
                known.map_or((Vec::new(), Instant::now()), |it| (it.may_wake_for, it.retry_at));
            let id = session.id.clone();
            self.followed.insert(id, Followed { session, sighting, may_wake_for, retry_at });
        }
        self.report(sightings)
    }

    fn report(&self, sightings: Vec<PresenceReport>) -> Result<()> {
        sightings.chunks(MAX_APPENDS).try_for_each(|some| {
            self.client.change(
                Method::POST,
                "/v1/presence",
                &PresenceReports { sessions: some.into() },
            )
        })
    }

    /// Pushes one batch, if there is one that may go now.
    fn serve(&mut self, followed: &mut Followed) -> Result<()> {
        let Followed { session, sighting, may_wake_for, retry_at } = followed;
        let agent = sighting.agent;
        let id = &sighting.session_id;
        let is_its = |it: &Waiting| it.agent == Some(agent) && it.session_id.as_ref() == Some(id);
        let mail: Vec<Waiting> = self.waiting.iter().filter(|it| is_its(it)).cloned().collect();
        may_wake_for.retain(|ticket| mail.iter().any(|it| it.ticket == *ticket));
        let waking: Vec<Ticket> = mail.iter().filter(|it| it.wakes).map(|it| it.ticket).collect();
        let is_due = session.presence == Presence::Busy || waking.len() + may_wake_for.len() > 0;
        if mail.is_empty() || !is_due || Instant::now() < *retry_at {
            return Ok(());
        }
        // A pause, a rule or the setting may have changed since the listing, and so may its turn.
        self.gate.refresh(&self.client)?;
        session.presence = super::presence(&session.id)?;
        let is_open = session.presence != Presence::Ended
            && self.gate.cloud_sighting(session, VALID_SECONDS).is_some();
        if !is_open || !self.hear(Duration::ZERO) {
            (self.list_at, *retry_at) = (Instant::now(), Instant::now() + RETRY_AFTER);
            return Ok(());
        }
        let client = self.client.clone().called_by(CallingSession::new(agent, id, None));
        if session.presence != Presence::Busy && may_wake_for.is_empty() {
            if waking.is_empty() || !client.post::<Wake>("/v1/bus/wake", &())?.wake {
                let refused = self.waiting.iter_mut().filter(|it| waking.contains(&it.ticket));
                refused.for_each(|it| it.wakes = false);
                return Ok(());
            }
            *may_wake_for = waking;
        }

        let request = LeaseRequest { lease_ms: Some(LEASE_MS), ..LeaseRequest::default() };
        let Leased { batch, more, .. } = client.post("/v1/bus/lease", &request)?;
        if let Some(batch) = batch {
            super::push(&session.id, &format!("{PREFACE}{}", batch.text))?;
            client.change(Method::POST, "/v1/bus/confirm", &Confirmation { lease: batch.lease })?;
        } else {
            // If anything is left, it is still under the lease of a push that failed.
            *retry_at = Instant::now() + RETRY_AFTER;
        }
        if !more {
            may_wake_for.clear();
            self.waiting.retain(|it| !mail.iter().any(|done| done.ticket == it.ticket));
        }
        Ok(())
    }

    fn note(&mut self, doing: &str, Problem { detail, hint, .. }: &Problem) {
        let line = format!("cloud: {doing}: {detail}; {hint}");
        if line != self.logged {
            (self.log)(&line);
            self.logged = line;
        }
    }
}

fn ended(followed: &Followed) -> PresenceReport {
    let observed_at = Timestamp::now();
    PresenceReport { presence: Presence::Ended, observed_at, ..followed.sighting.clone() }
}
