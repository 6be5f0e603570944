//! Stays in touch with the servers: hears of mail and of a new policy at once, rotates the
//! credentials, and keeps the personal server running.

use std::time::{Duration, Instant};

use rookery_protocol::bus::delivery::{MAX_POLL_MS, Poll, Polled};
use rookery_protocol::policy::CurrentPolicy;
use rookery_protocol::{Code, ServerScope};

use super::route::Route;
use super::{Shared, Signal, backoff, log};
use crate::client::Client;
use crate::cloud::Adapter;
use crate::enrollment::rotate_if_due;
use crate::gate::org_policy;
use crate::{Result, personal};

/// Longer than the server holds a poll.
const TIMEOUT: Duration = Duration::from_secs(45);
const MIN_EMPTY_POLL: Duration = Duration::from_secs(1);
const LOOK_AT_PERSONAL_SERVER_EVERY: Duration = Duration::from_secs(10);

/// For the team's route.
pub fn run(client: Client, route: &Route, shared: &Shared) {
    let client = client.with_timeout(TIMEOUT);
    let cloud = Adapter::new(&route.enrollment, client.clone(), log);
    let mut poller =
        Poller { client, route, shared, cloud, policy_version: None, epoch: None, has_bus: true };
    // The lanes go first, so that a server which wants quiet has said so by now.
    let mut rest = backoff(1, 15);
    let mut failures = 0;
    while !route.is_revoked() {
        std::thread::sleep(rest);
        let asked = Instant::now();
        let polled = poller.client.pause_asked().is_none().then(|| poller.poll());
        if let Some(Ok(is_news)) = polled {
            if failures > 0 {
                route.queue.doubt_server();
            }
            // A server that is stopping answers at once, with nothing.
            let early = MIN_EMPTY_POLL.saturating_sub(asked.elapsed());
            (rest, failures) = (if is_news { Duration::ZERO } else { early }, 0);
            rotate_if_due(ServerScope::Team);
            continue;
        }
        if let Some(Err(problem)) = polled {
            failures += 1;
            route.end_if_revoked(&problem, shared);
        }
        shared.mail.forget();
        rest = backoff(failures, 15);
    }
}

struct Poller<'a> {
    client: Client,
    route: &'a Route,
    shared: &'a Shared,
    cloud: Adapter,
    policy_version: Option<u64>,
    epoch: Option<uuid::Uuid>,
    has_bus: bool,
}

impl Poller<'_> {
    /// Whether the answer had anything new.
    fn poll(&mut self) -> Result<bool> {
        let Self { policy_version, shared: Shared { mail, .. }, .. } = *self;
        if !self.has_bus {
            let after = policy_version.map(|version| format!("?after={version}"));
            return self.fetch_policy(&after.unwrap_or_default());
        }
        let known = mail.known();
        // With nothing known, what waits is wanted at once.
        let wait_ms = if known.is_some() { MAX_POLL_MS } else { 0 };
        let cloud = mail.wants_cloud();
        let known = known.unwrap_or_default();
        let poll = Poll { policy_version, cloud, known, wait_ms };
        let polled: Polled = match self.client.post("/v1/bus/poll", &poll) {
            Err(problem) if problem.code == Code::Forbidden => {
                self.has_bus = false;
                mail.forget();
                return Ok(true);
            }
            answer => answer?,
        };
        if self.epoch.replace(polled.epoch).is_some_and(|earlier| earlier != polled.epoch) {
            self.route.queue.doubt_server();
        }
        let is_new_policy =
            policy_version != Some(polled.policy_version) && self.fetch_policy("")?;
        self.cloud.follow(&polled);
        Ok(mail.learn(polled) || is_new_policy || wait_ms == 0)
    }

    fn fetch_policy(&mut self, query: &str) -> Result<bool> {
        let CurrentPolicy { version, policy } = self.client.get(&format!("/v1/policy{query}"))?;
        org_policy::keep(&self.route.enrollment, &policy);
        let is_new = self.policy_version.replace(version) != Some(version);
        // What the old policy withheld may now go. The first answer may be news too.
        if is_new && version > 0 {
            let _ = self.shared.signals.send(Signal::Recheck);
        }
        Ok(is_new)
    }
}

pub fn keep_personal_server() {
    let mut failures = 0;
    loop {
        failures = match personal::revive() {
            Ok(()) => 0,
            Err(problem) => {
                log(&format!("{}; {}", problem.detail, problem.hint));
                failures + 1
            }
        };
        rotate_if_due(ServerScope::Local);
        std::thread::sleep(backoff(failures, 600).max(LOOK_AT_PERSONAL_SERVER_EVERY));
    }
}
