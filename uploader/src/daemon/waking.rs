//! Wakes idle sessions that have mail. The server's yes is spent once, so it is asked for last.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rookery_protocol::bus::delivery::Wake;
use rookery_protocol::presence::Presence;

use super::mail::Mail;
use super::{log, spawn};
use crate::Result;
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::gate::Gate;
use crate::hook::Event;

/// By then the hook at the end of a turn has taken what it will, and a one-turn run has exited.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_secs(1);
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub fn run(client: &Client, team: &Enrollment, mail: &Mail) {
    loop {
        let sleepers = mail.await_sleepers();
        let left =
            sleepers.iter().filter(|it| !try_to_wake(it, client, team, mail).unwrap_or(false));
        if left.count() > 0 {
            std::thread::sleep(LOOK_AGAIN_AFTER);
        }
    }
}

/// Whether the matter is settled.
fn try_to_wake(sleeper: &Event, client: &Client, team: &Enrollment, mail: &Mail) -> Result<bool> {
    let has_settled = sleeper.at.duration_until(Timestamp::now()).abs() >= SETTLED_AFTER;
    let Some(bell) = sleeper.bell.clone().filter(|bell| has_settled && bell.can_ring()) else {
        return Ok(false);
    };
    let mut gate = Gate::new(team);
    // Before the claim, so that mail which comes after it is not settled along with it.
    mail.settle_wake(sleeper);
    gate.refresh_from_copy()?;
    if gate.sighting(sleeper, Presence::Idle, 0).is_none() {
        return Ok(true);
    }
    let client = client.clone().called_by(Some(sleeper.caller()));
    if let Wake { wake: true } = client.post("/v1/bus/wake", &())? {
        let agent = sleeper.agent;
        let session = sleeper.session_id.clone();
        spawn(move || {
            if bell.ring(&session).is_none() {
                log(&format!(
                    "could not wake {agent} session {session}; its mail waits for its next prompt"
                ));
            }
        });
    }
    Ok(true)
}
