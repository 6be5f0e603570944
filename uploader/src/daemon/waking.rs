//! Wakes idle sessions that have mail. The server allows each wake only once, so it is asked after
//! every other check has passed.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rookery_protocol::bus::delivery::Wake;
use rookery_protocol::presence::Presence;

use super::mailbox::Mailbox;
use super::{log, spawn};
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::event::SessionEvent;
use crate::gate::Gate;
use crate::http::Client;

/// After this long, the hook at the end of a turn has taken its mail, and a one-turn run has
/// exited.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub fn run(client: &Client, team: &Enrollment, mail: &Mailbox) {
    loop {
        let idle_sessions = mail.wait_for_sessions_to_wake();
        let left = idle_sessions
            .iter()
            .filter(|session| !try_to_wake(session, client, team, mail).unwrap_or(false));
        if left.count() > 0 {
            std::thread::sleep(RETRY_INTERVAL);
        }
    }
}

/// Returns false if it should be tried again later.
fn try_to_wake(
    idle_session: &SessionEvent,
    client: &Client,
    team: &Enrollment,
    mail: &Mailbox,
) -> Result<bool> {
    let has_settled = idle_session.at.duration_until(Timestamp::now()).abs() >= SETTLED_AFTER;
    let Some(waker) = idle_session.waker.clone().filter(|waker| has_settled && waker.can_wake())
    else {
        return Ok(false);
    };
    let mut gate = Gate::new(team);
    // This comes before the request, so that mail which arrives later can still wake the session.
    mail.clear_wake_flags(idle_session);
    gate.refresh_from_saved_policy()?;
    if gate.presence_report(idle_session, Presence::Idle, 0).is_none() {
        return Ok(true);
    }
    let client = client.clone().with_caller(Some(idle_session.caller()));
    if let Wake { wake: true } = client.post("/v1/bus/wake", &())? {
        let agent = idle_session.agent;
        let session = idle_session.session_id.clone();
        spawn(move || {
            if waker.wake(&session).is_none() {
                log(&format!(
                    "could not wake {agent} session {session}; its mail waits for its next prompt"
                ));
            }
        });
    }
    Ok(true)
}
