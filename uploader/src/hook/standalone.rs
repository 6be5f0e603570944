//! Handles a hook event when no daemon is running, as in CI, in a sandbox or before `setup`.

use std::process::{Command, Stdio};
use std::time::Duration;

use rookery_protocol::presence::Presence;

use super::delivery::{Delivery, post_presence};
use crate::enrollment::Enrollment;
use crate::event::{SessionEvent, UNMONITORED_VALID_SECONDS};
use crate::gate::{Gate, org_policy};
use crate::platform;

const POLICY_TIMEOUT: Duration = Duration::from_millis(250);

pub fn handle(event: &SessionEvent, delivery: Option<&Delivery>) -> Option<()> {
    if !event.is_boundary {
        return delivery?.without_daemon(&Enrollment::load().ok()?).ok();
    }
    let enrollment = Enrollment::load().ok()?;
    // The sync is a separate process, so that it can finish after the hook has exited.
    let sync = (event.presence != Some(Presence::Busy)).then(|| {
        let mut sync = Command::new(std::env::current_exe().ok()?);
        sync.arg("sync").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        platform::start_in_own_group(&mut sync).ok()
    });
    // Side by side, since a hook has no time to wait for one server after the other.
    std::thread::scope(|threads| {
        if let Ok(Some(personal)) = Enrollment::personal() {
            threads.spawn(move || {
                org_policy::refresh(POLICY_TIMEOUT);
                report(&personal, event)
            });
        }
        // The request for mail also reports the session's presence, unless this credential may not
        // use messages.
        if delivery.is_none_or(|delivery| delivery.without_daemon(&enrollment).is_err()) {
            report(&enrollment, event);
        }
    });
    // A sandbox may be gone the moment that its agent is, so the last upload is waited for.
    let is_last = event.presence == Some(Presence::Ended) || enrollment.is_from_environment;
    sync?.filter(|_| is_last)?.wait().ok().map(drop)
}

fn report(enrollment: &Enrollment, event: &SessionEvent) -> Option<()> {
    let client = enrollment.client().ok()?;
    let mut gate = Gate::new(enrollment);
    gate.refresh(&client).ok()?;
    post_presence(&client, gate.presence_report(event, event.presence?, UNMONITORED_VALID_SECONDS)?)
}
