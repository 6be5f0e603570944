//! Whether a session may use the bus, and what its words look like when they leave.

use rookery_protocol::presence::CallingSession;
use rookery_protocol::redact::Redactor;
use rookery_protocol::{Code, ServerScope};

use super::caller_id::disclosable_caller;
use super::evaluator::RuleEvaluator;
use super::{destination, rules};
use crate::error::{Result, io_problem};

/// A withheld session must be refused here: with its id left out, it would pass for its person.
pub fn require_team_session(caller: Option<CallingSession>) -> Result<Option<CallingSession>> {
    caller
        .map(|caller| disclosable_caller(Some(caller), ServerScope::Team).ok_or_else(withheld))
        .transpose()
}

/// A caller that is not known is judged by its folder.
pub fn message_redactor(mut evaluator: RuleEvaluator, is_unknown_agent: bool) -> Result<Redactor> {
    rules::require_unpaused()?;
    if is_unknown_agent {
        let here = std::env::current_dir().map_err(io_problem("find", ".".as_ref()))?;
        let place = evaluator.working_directory(here.to_string_lossy().into_owned());
        if destination(evaluator.verdict(&[place]).mode) != Some(ServerScope::Team) {
            return Err(withheld());
        }
    }
    Ok(evaluator.redactor)
}

fn withheld() -> rookery_protocol::Problem {
    Code::Withheld.because(
        "a rule keeps this session from the team's server, so it has no messages",
        "`rookery policy explain .` names the rule",
    )
}
