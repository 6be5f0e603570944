//! What may be said about a running session. A withheld session is not mentioned at all.

use jiff::Timestamp;
use rookery_protocol::presence::{Presence, PresenceReport};
use rookery_protocol::{Agent, directories};

use super::evaluator::Decision;
use super::names::redact_directory;
use super::path_inspector::Findings;
use super::scan_cache::Transcript;
use super::{Gate, require_scope};
use crate::discover::Content;
use crate::event::SessionEvent;

impl Gate {
    /// Returns `None` for a session that the rules keep from this gate's server.
    pub fn presence_report(
        &mut self,
        event: &SessionEvent,
        presence: Presence,
        valid_for_seconds: u32,
    ) -> Option<PresenceReport> {
        let scope = self.enrollment.scope;
        let evaluator = self.evaluator().ok()?;
        let transcript = event
            .transcript
            .clone()
            .filter(|path| path.is_file() && !evaluator.allows_all())
            .map(Content::File);
        let cwd =
            event.cwd.clone().filter(|cwd| directories::is_absolute(cwd) && !cwd.contains('\0'));
        let start = Findings::new(cwd.as_slice(), false);
        let findings = match &transcript {
            Some(content) => {
                let transcript = Transcript { key: "", agent: event.agent, content, start };
                evaluator.scan_cache.findings(transcript, &mut evaluator.inspector).ok()?
            }
            None => start,
        };
        let Decision { directories, verdict, is_kept_private, .. } =
            evaluator.decide_on_findings(None, &findings);
        require_scope(verdict.mode, scope).ok().map(|()| PresenceReport {
            agent: event.agent,
            session_id: event.session_id.clone(),
            presence,
            observed_at: event.at,
            private: is_kept_private,
            place: directories
                .into_iter()
                .next()
                .map(|place| redact_directory(&evaluator.redactor, place)),
            can_wake: event.waker.is_some(),
            cloud: false,
            valid_for_seconds,
        })
    }

    /// The same for a session in a vendor's cloud. `directory` is a clone of its repository.
    pub fn cloud_presence_report(
        &mut self,
        agent: Agent,
        session_id: String,
        directory: Option<String>,
        presence: Presence,
        valid_for_seconds: u32,
    ) -> Option<PresenceReport> {
        let scope = self.enrollment.scope;
        let evaluator = self.evaluator().ok()?;
        let place = directory.map(|directory| evaluator.working_directory(directory));
        require_scope(evaluator.verdict(place.as_slice()).mode, scope).ok()?;
        Some(PresenceReport {
            agent,
            session_id,
            presence,
            observed_at: Timestamp::now(),
            private: evaluator.is_kept_private(place.as_slice()),
            place: place.map(|place| redact_directory(&evaluator.redactor, place)),
            can_wake: true,
            cloud: true,
            valid_for_seconds,
        })
    }
}
