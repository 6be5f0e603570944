//! Stays in touch with the server: hears of a new policy at once, and rotates the credential.

use std::time::Duration;

use rookery_protocol::policy::CurrentPolicy;

use super::{Shared, Signal, backoff, end_if_revoked};
use crate::client::Client;

/// Longer than the server holds a poll.
const PATIENCE: Duration = Duration::from_secs(45);

pub fn run(client: Client, shared: &Shared) {
    let (client, mut known, mut failures) = (client.with_patience(PATIENCE), None, 0);
    loop {
        // The lanes go first, so that a server which wants quiet has said so by now.
        std::thread::sleep(backoff(failures + 1, 15));
        if client.pause_asked().is_some() {
            continue;
        }
        let after = known.map(|version| format!("?after={version}")).unwrap_or_default();
        match client.get(&format!("/v1/policy{after}")) {
            Ok(CurrentPolicy { version, .. }) => {
                failures = 0;
                // What the old policy withheld may now go. The first answer may be news too.
                if known.replace(version) != Some(version) && version > 0 {
                    let _ = shared.signals.send(Signal::Recheck);
                }
                crate::enrollment::rotate_if_due();
            }
            Err(problem) => {
                failures += 1;
                end_if_revoked(&problem, shared);
            }
        }
    }
}
