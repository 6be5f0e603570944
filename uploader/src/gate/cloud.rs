//! What may be said of a session in a vendor's cloud. Of a withheld one, not even that it exists.

use jiff::Timestamp;
use rookery_protocol::presence::PresenceReport;

use super::{Gate, passes, redacted_place};
use crate::cloud::Session;

impl Gate {
    pub fn cloud_sighting(&mut self, session: &Session, seconds: u32) -> Option<PresenceReport> {
        let scope = self.enrollment.scope;
        let judge = self.judge().ok()?;
        let place = session.directory.clone().map(|directory| judge.place(directory));
        passes(judge.verdict(place.as_slice()).mode, scope).ok()?;
        Some(PresenceReport {
            agent: session.id.agent(),
            session_id: session.id.to_string(),
            presence: session.presence,
            observed_at: Timestamp::now(),
            private: judge.is_kept_private(place.as_slice()),
            place: place.map(|it| redacted_place(&judge.redactor, it)),
            can_wake: true,
            cloud: true,
            valid_for_seconds: seconds,
        })
    }
}
