//! What may be said about a running session. A withheld session is not mentioned at all.

use jiff::Timestamp;
use rookery_protocol::presence::{CallingSession, Presence, PresenceReport};
use rookery_protocol::redact::Redactor;
use rookery_protocol::{Agent, directories};

use super::call::Call;
use super::caller_id::disclosable_caller;
use super::evaluator::Decision;
use super::names::redact_directory;
use super::path_inspector::Findings;
use super::scan_cache::Transcript;
use super::{Gate, require_scope};
use crate::discover::Content;
use crate::event::{SessionEvent, UNMONITORED_VALID_SECONDS};

impl Gate {
    /// Returns `None` for a session that the rules keep from this gate's server.
    pub fn presence_report(
        &mut self,
        event: &SessionEvent,
        presence: Presence,
        valid_for_seconds: u32,
    ) -> Option<PresenceReport> {
        self.report(event, presence, valid_for_seconds, None)
    }

    /// The report for a session that is making this call, and the redactor for the call's text.
    /// Returns `None` if the rules keep either from this gate's server.
    pub fn admit_call(
        &mut self,
        event: &SessionEvent,
        caller: Option<CallingSession>,
        call: Call,
    ) -> Option<(PresenceReport, &Redactor)> {
        // These are judged by their stored history, since the hook names no transcript that has it all.
        if event.transcript.is_none()
            || caller.as_ref().is_some_and(|caller| caller.subagent_id.is_some())
        {
            disclosable_caller(caller, self.enrollment.scope)?;
        }
        let presence = event.presence.unwrap_or(Presence::Busy);
        let report = self.report(event, presence, UNMONITORED_VALID_SECONDS, Some(call))?;
        Some((PresenceReport { can_wake: false, ..report }, &self.evaluator().ok()?.redactor))
    }

    fn report(
        &mut self,
        event: &SessionEvent,
        presence: Presence,
        valid_for_seconds: u32,
        call: Option<Call>,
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
        let mut findings = match &transcript {
            Some(content) => {
                let transcript = Transcript { key: "", agent: event.agent, content, start };
                evaluator.scan_cache.findings(transcript, &mut evaluator.inspector).ok()?
            }
            None => start,
        };
        if let Some(call) = call.filter(|_| !evaluator.allows_all()) {
            findings.add(&call.inspect(&mut evaluator.inspector, cwd));
        }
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
