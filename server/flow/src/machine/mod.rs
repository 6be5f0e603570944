//! The state machine. A change that is refused leaves the flow as it was.

mod derived;
mod next;
mod shape;
mod steps;
#[cfg(test)]
mod tests;

use rookery_protocol::flow::calls::{Change, Observation};
use rookery_protocol::flow::{Approver, Flow, Observed, Operation, Plan, Worker};
use rookery_protocol::{Code, Problem};

pub use self::derived::Derived;
pub use self::next::next;
pub use self::shape::is_sound;

const MAX_OPERATIONS: usize = 4096;
const LARGEST_FLOW: usize = 4 * 1024 * 1024;

/// Who asks for a change, and from where.
#[derive(Clone)]
pub struct Situation {
    pub by: Worker,
    /// They have just proved to be the person.
    pub is_person: bool,
    /// It is the read-only reviewer agent.
    pub is_reviewer: bool,
    pub approver: Approver,
    /// Of the flow's worktree as it is now, or else why that is unknown.
    pub digest: Result<String, Problem>,
    pub head: Option<String>,
    pub folder: String,
}

#[derive(Clone)]
pub struct Mutation {
    pub operation_id: String,
    pub expected_revision: u32,
    pub change: Change,
}

impl Mutation {
    /// Covers the revision, so a retry must not refresh it. The workspace is left out, so that an
    /// edit cannot break a retry.
    fn input(&self) -> String {
        let asked = serde_json::to_vec(&(self.expected_revision, &self.change)).unwrap_or_default();
        blake3::hash(&asked).to_hex()[..32].into()
    }

    pub fn is_replay_in(&self, flow: &Flow) -> bool {
        let input = self.input();
        flow.operations.iter().any(|it| it.id == self.operation_id && it.input == input)
    }
}

/// A flow at revision 0, which only a plan can change.
pub fn blank(id: String) -> Flow {
    let plan = Plan {
        summary: String::new(),
        gate: String::new(),
        requirements: Vec::new(),
        decisions: Vec::new(),
        features: Vec::new(),
    };
    let goal = String::new();
    let runs = Vec::new();
    let operations = Vec::new();
    Flow {
        id,
        revision: 0,
        goal,
        plan,
        folder: String::new(),
        base: None,
        approval: None,
        runs,
        operations,
        closure: None,
    }
}

/// The changed flow, or `None` for an exact repeat.
pub fn apply(flow: &Flow, mutation: &Mutation, at: &Situation) -> Result<Option<Flow>, Problem> {
    let Mutation { operation_id: id, expected_revision, change } = mutation;
    shape::check(id, change)?;
    if mutation.is_replay_in(flow) {
        return Ok(None);
    }
    if flow.operations.iter().any(|it| it.id == *id) {
        let hint = "choose a new `operation_id`; to retry, repeat the first request exactly";
        return Err(Code::OperationReused.because(format!("`{id}` named another request"), hint));
    }
    if *expected_revision != flow.revision {
        return Err(Code::StaleRevision.because(
            format!("the flow is at revision {}, not {expected_revision}", flow.revision),
            "see what has changed with `flow_status`, and call again with its revision",
        ));
    }
    let mut changed = Flow { revision: flow.revision + 1, ..flow.clone() };
    steps::take(flow, &mut changed, change, at)?;
    let id = id.clone();
    let input = mutation.input();
    let revision = changed.revision;
    changed.operations.push(Operation { id, input, revision });
    let is_full = || {
        changed.operations.len() > MAX_OPERATIONS
            || serde_json::to_vec(&changed).is_ok_and(|it| it.len() > LARGEST_FLOW)
    };
    if changed.closure.is_none() && is_full() {
        let hint = "close it as deferred, and plan the rest anew";
        return Err(Code::TooLarge.because("the flow has no room for more", hint));
    }
    Ok(Some(changed))
}

/// What the archived transcript shows of the command.
pub struct Archived {
    pub address: String,
    pub is_armed_command: bool,
    pub exit_code: Option<i32>,
    pub failed: bool,
}

/// Settles the armed validation, within the revision that armed it. False if it would pass or
/// has no status yet, and the archive does not show it: then nothing changes.
pub fn observe(flow: &mut Flow, seen: &Observation, archived: Option<Archived>) -> bool {
    let armed = derived::active_mut(flow).and_then(|run| run.validations.last_mut());
    let Some(armed) = armed.filter(|it| it.id == seen.validation && it.outcome == Observed::Armed)
    else {
        return true;
    };
    let codes = [seen.exit_code, archived.as_ref().and_then(|it| it.exit_code)];
    let exit_code = codes.into_iter().flatten().max_by_key(|code| *code != 0);
    armed.outcome = match &archived {
        _ if !seen.is_armed_command => Observed::Mismatched,
        Some(it) if !it.is_armed_command => Observed::Mismatched,
        _ if exit_code.is_some_and(|code| code != 0) => Observed::Failed,
        None => return false,
        Some(it) if it.failed || exit_code.is_none() || !seen.is_complete => Observed::Incomplete,
        Some(_) if seen.digest.as_ref() != Some(&armed.digest) => Observed::Stale,
        Some(_) => Observed::Passed,
    };
    (armed.exit_code, armed.output) = (exit_code, archived.map(|it| it.address));
    true
}

/// The id of the flow that a validation's or a review's id belongs to.
pub fn flow_of(id: &str) -> &str {
    id.trim().split('-').next().unwrap_or_default()
}
