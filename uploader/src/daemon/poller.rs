//! Polls the team's server for mail and for a new policy, rotates the credentials, and keeps the
//! personal server running.

use std::time::{Duration, Instant};

use rookery_protocol::bus::delivery::{MAX_POLL_MS, Poll, Polled};
use rookery_protocol::policy::CurrentPolicy;
use rookery_protocol::{Code, ServerScope};

use super::destination::Destination;
use super::{DaemonEvent, DaemonState, backoff, log};
use crate::cloud::CloudDelivery;
use crate::enrollment::rotate_if_due;
use crate::error::Result;
use crate::gate::org_policy;
use crate::http::Client;
use crate::personal;

/// Longer than the server holds a poll.
const TIMEOUT: Duration = Duration::from_secs(45);
const MIN_EMPTY_POLL: Duration = Duration::from_secs(1);
const PERSONAL_SERVER_CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// Polls the team's server until the device is revoked.
pub fn run(client: Client, destination: &Destination, shared: &DaemonState) {
    let client = client.with_timeout(TIMEOUT);
    let cloud = CloudDelivery::new(&destination.enrollment, client.clone(), log);
    let mut poller = Poller {
        client,
        destination,
        shared,
        cloud,
        policy_version: None,
        epoch: None,
        has_bus: true,
    };
    // The upload workers go first, so that a server which wants a pause has asked for it by now.
    let mut rest = backoff(1, 15);
    let mut failures = 0;
    while !destination.is_revoked() {
        std::thread::sleep(rest);
        let asked = Instant::now();
        let polled = poller.client.requested_pause().is_none().then(|| poller.poll());
        if let Some(Ok(is_news)) = polled {
            if failures > 0 {
                destination.queue.request_reconcile();
            }
            // A server that is stopping answers at once, with nothing.
            let early = MIN_EMPTY_POLL.saturating_sub(asked.elapsed());
            rest = if is_news { Duration::ZERO } else { early };
            failures = 0;
            rotate_if_due(ServerScope::Team);
            continue;
        }
        if let Some(Err(problem)) = polled {
            failures += 1;
            destination.end_if_revoked(&problem, shared);
        }
        shared.mail.clear();
        rest = backoff(failures, 15);
    }
}

struct Poller<'a> {
    client: Client,
    destination: &'a Destination,
    shared: &'a DaemonState,
    cloud: CloudDelivery,
    policy_version: Option<u64>,
    epoch: Option<uuid::Uuid>,
    has_bus: bool,
}

impl Poller<'_> {
    /// Returns whether the answer had anything new.
    fn poll(&mut self) -> Result<bool> {
        let Self { policy_version, shared: DaemonState { mail, .. }, .. } = *self;
        if !self.has_bus {
            let after = policy_version.map(|version| format!("?after={version}"));
            return self.fetch_policy(&after.unwrap_or_default());
        }
        let known = mail.known();
        // The first poll asks for an answer at once, because nothing is known yet.
        let wait_ms = if known.is_some() { MAX_POLL_MS } else { 0 };
        let cloud = mail.wants_cloud();
        let known = known.unwrap_or_default();
        let poll = Poll { policy_version, cloud, known, wait_ms };
        let polled: Polled = match self.client.post("/v1/bus/poll", &poll) {
            Err(problem) if problem.code == Code::Forbidden => {
                self.has_bus = false;
                mail.clear();
                return Ok(true);
            }
            answer => answer?,
        };
        if self.epoch.replace(polled.epoch).is_some_and(|earlier| earlier != polled.epoch) {
            self.destination.queue.request_reconcile();
        }
        let is_new_policy =
            policy_version != Some(polled.policy_version) && self.fetch_policy("")?;
        self.cloud.follow(&polled);
        Ok(mail.update(polled) || is_new_policy || wait_ms == 0)
    }

    fn fetch_policy(&mut self, query: &str) -> Result<bool> {
        let CurrentPolicy { version, policy } = self.client.get(&format!("/v1/policy{query}"))?;
        org_policy::save(&self.destination.enrollment, &policy);
        let is_new = self.policy_version.replace(version) != Some(version);
        // What the old policy withheld may be allowed now. Even the first answer can differ from
        // the saved copy.
        if is_new && version > 0 {
            let _ = self.shared.daemon_events.send(DaemonEvent::Recheck);
        }
        Ok(is_new)
    }
}

pub fn supervise_personal_server() {
    let mut failures = 0;
    loop {
        failures = match personal::restart_if_down() {
            Ok(()) => 0,
            Err(problem) => {
                log(&format!("{}; {}", problem.detail, problem.hint));
                failures + 1
            }
        };
        rotate_if_due(ServerScope::Local);
        std::thread::sleep(backoff(failures, 600).max(PERSONAL_SERVER_CHECK_INTERVAL));
    }
}
