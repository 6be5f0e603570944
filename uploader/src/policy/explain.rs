//! Says which rule decides who sees a folder's sessions, or one session.

use std::path::Path;

use rookery_protocol::Agent;
use rookery_protocol::rules::RuleDecision;
use rookery_protocol::sync::WorkingDirectory;
use serde_json::{Value, json};

use super::absolute;
use crate::discover::{self, LocalSource};
use crate::enrollment::Enrollment;
use crate::error::{Result, io_problem};
use crate::gate::RuleEvaluator;

pub enum Explanation {
    Folder {
        place: WorkingDirectory,
        verdict: RuleDecision,
    },
    Session {
        verdict: RuleDecision,
        /// The folders that it ran in, each with the verdict on that folder alone.
        ran_in: Vec<(WorkingDirectory, RuleDecision)>,
        /// The same for other folders in which its tool calls named a path.
        named: Vec<(WorkingDirectory, RuleDecision)>,
    },
}

/// The subject is a path, a session's id, or a session's address.
pub fn explain(subject: &str) -> Result<Explanation> {
    let enrollment = Enrollment::load()?;
    let mut evaluator = RuleEvaluator::new(&enrollment)?;
    let is_path = subject.contains('/') || Path::new(subject).exists();
    let found = if is_path { None } else { session(&enrollment, subject)? };
    let Some(found) = found else {
        let place = evaluator.working_directory(absolute(subject)?);
        let verdict = evaluator.verdict(std::slice::from_ref(&place));
        return Ok(Explanation::Folder { place, verdict });
    };
    let decision = evaluator.decide(&found).map_err(io_problem("read", found.content.path()))?;
    let with_verdict = |place: WorkingDirectory| {
        let verdict = evaluator.verdict(std::slice::from_ref(&place));
        (place, verdict)
    };
    Ok(Explanation::Session {
        verdict: decision.verdict,
        ran_in: decision.directories.into_iter().map(with_verdict).collect(),
        named: decision.named_places.into_iter().map(with_verdict).collect(),
    })
}

/// Finds a session by the harness's id or by its address. The name may be a folder's, so it is
/// never sent to the server.
fn session(enrollment: &Enrollment, name: &str) -> Result<Option<LocalSource>> {
    let transcripts = discover::transcripts(Agent::ALL)?;
    let with_id =
        |id: &str| transcripts.iter().find(|found| found.source.session_id == id).cloned();
    let by_address = || {
        let request = json!({ "filters": { "user": [enrollment.device.email] }, "limit": rookery_protocol::limits::MAX_PAGE });
        let listed: Value = enrollment.client().ok()?.post("/v1/query/sessions", &request).ok()?;
        let session =
            listed["sessions"].as_array()?.iter().find(|session| session["address"] == name)?;
        with_id(session["session_id"].as_str()?)
    };
    Ok(with_id(name).or_else(by_address))
}
