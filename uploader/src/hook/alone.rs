//! A hook with no daemon to hand its event to: in CI, in a sandbox, or before `setup`.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rookery_protocol::presence::{Presence, PresenceReport, PresenceReports};

use super::{Delivery, Event};
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::gate::{Gate, org_policy};

/// With nothing to repeat it, a sighting must last through a long turn.
pub const UNATTENDED_SECONDS: u32 = 3600;
const POLICY_TIMEOUT: Duration = Duration::from_millis(250);

pub fn handle(event: &Event, delivery: Option<&Delivery>) -> Option<()> {
    if !event.is_boundary {
        return delivery?.alone(&Enrollment::load().ok()?).ok();
    }
    let enrollment = Enrollment::load().ok()?;
    // A process of its own, so that it can finish after the hook has had to go.
    let sync = (event.presence != Some(Presence::Busy)).then(|| {
        let mut sync = Command::new(std::env::current_exe().ok()?);
        sync.arg("sync").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        sync.process_group(0).spawn().ok()
    });
    // Side by side, since a hook has no time to wait for one server after the other.
    std::thread::scope(|threads| {
        if let Ok(Some(personal)) = Enrollment::personal() {
            threads.spawn(move || {
                org_policy::catch_up(POLICY_TIMEOUT);
                report(&personal, event)
            });
        }
        // A lease carries the sighting, unless the credential has no use of the bus.
        if delivery.is_none_or(|it| it.alone(&enrollment).is_err()) {
            report(&enrollment, event);
        }
    });
    // A sandbox may be gone the moment that its agent is, so the last upload is waited for.
    let is_last = event.presence == Some(Presence::Ended) || enrollment.is_from_environment;
    sync?.filter(|_| is_last)?.wait().ok().map(drop)
}

fn report(enrollment: &Enrollment, event: &Event) -> Option<()> {
    let client = enrollment.client().ok()?;
    let mut gate = Gate::new(enrollment);
    gate.refresh(&client).ok()?;
    post(&client, gate.sighting(event, event.presence?, UNATTENDED_SECONDS)?)
}

/// Only a daemon wakes a session.
pub fn post(client: &Client, sighting: PresenceReport) -> Option<()> {
    let sightings =
        PresenceReports { sessions: vec![PresenceReport { can_wake: false, ..sighting }] };
    client.post_for("/v1/presence", &sightings, "*/*").ok().map(drop)
}
