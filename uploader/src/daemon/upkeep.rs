//! Stays in touch with the servers: hears of a new policy at once, rotates the credentials, and keeps
//! the personal server running.

use std::time::Duration;

use rookery_protocol::ServerScope;
use rookery_protocol::policy::CurrentPolicy;

use super::route::Route;
use super::{Shared, Signal, backoff, log};
use crate::client::Client;
use crate::enrollment::rotate_if_due;
use crate::gate::org_policy;
use crate::personal;

/// Longer than the server holds a poll.
const PATIENCE: Duration = Duration::from_secs(45);
const LOOK_AT_PERSONAL_SERVER_EVERY: Duration = Duration::from_secs(10);

/// For the team's route.
pub fn run(client: Client, route: &Route, shared: &Shared) {
    let (client, mut known, mut failures) = (client.with_patience(PATIENCE), None, 0);
    while !route.is_revoked() {
        // The lanes go first, so that a server which wants quiet has said so by now.
        std::thread::sleep(backoff(failures + 1, 15));
        if client.pause_asked().is_some() {
            continue;
        }
        let after = known.map(|version| format!("?after={version}")).unwrap_or_default();
        match client.get(&format!("/v1/policy{after}")) {
            Ok(CurrentPolicy { version, policy }) => {
                org_policy::keep(&route.enrollment, &policy);
                failures = 0;
                // What the old policy withheld may now go. The first answer may be news too.
                if known.replace(version) != Some(version) && version > 0 {
                    let _ = shared.signals.send(Signal::Recheck);
                }
                rotate_if_due(ServerScope::Team);
            }
            Err(problem) => {
                failures += 1;
                route.end_if_revoked(&problem, shared);
            }
        }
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
