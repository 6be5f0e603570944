//! Flow's rules, as a state machine that uses no database, clock or I/O.
//!
//! [`apply`] takes a flow and a change, and returns the changed flow. A change that is refused
//! leaves the flow as it was.

pub(crate) mod access;
mod derived;
pub(crate) mod evidence;
mod next;
mod steps;
#[cfg(test)]
mod tests;
mod validate;

use rookery_protocol::flow::calls::{Change, View};
use rookery_protocol::flow::{Approver, Flow, Operation, Plan, Worker};
use rookery_protocol::{Code, Problem};

pub use self::derived::FlowQueries;
pub(crate) use self::next::next;
pub(crate) use self::validate::{check_diff_size, is_consistent};

const MAX_OPERATIONS: usize = 4096;
const MAX_FLOW_BYTES: usize = 4 * 1024 * 1024;

/// Who asks for a change, and from where.
#[derive(Clone)]
pub(crate) struct CallContext {
    pub by: Worker,
    /// The caller has just proved to be a person, and not an agent.
    pub is_person: bool,
    /// The caller is the read-only reviewer agent.
    pub is_reviewer: bool,
    pub approver: Approver,
    /// The current digest of the flow's worktree, or the reason why it is unknown.
    pub digest: Result<String, Problem>,
    pub head: Option<String>,
    pub folder: String,
}

/// A change, with what makes it safe to retry and to race.
#[derive(Clone)]
pub(crate) struct Mutation {
    pub operation_id: String,
    pub expected_revision: u32,
    pub change: Change,
}

impl Mutation {
    /// The hash covers the revision, so a retry must not refresh it. The workspace is left out, so
    /// that an edit cannot break a retry.
    fn input_hash(&self) -> String {
        let asked = serde_json::to_vec(&(self.expected_revision, &self.change)).unwrap_or_default();
        blake3::hash(&asked).to_hex()[..32].into()
    }

    fn is_replay_in(&self, flow: &Flow) -> bool {
        let input = self.input_hash();
        flow.operations.iter().any(|done| done.id == self.operation_id && done.input == input)
    }

    /// A closed flow answers only to its id and to a retry. Any other change starts a new flow.
    pub fn is_for_closed_flow(&self, is_named: bool, closed: Option<&Flow>) -> bool {
        is_named || closed.is_some_and(|flow| self.is_replay_in(flow))
    }

    /// The view in which the changed flow is reported.
    pub fn view(&self) -> View {
        match self.change {
            Change::RunStart { .. } => View::Execution,
            _ => View::Compact,
        }
    }
}

/// A flow at revision 0, which only a plan can change.
pub(crate) fn empty_flow(id: String) -> Flow {
    let plan = Plan {
        summary: String::new(),
        gate: String::new(),
        requirements: Vec::new(),
        decisions: Vec::new(),
        features: Vec::new(),
    };
    Flow {
        id,
        revision: 0,
        goal: String::new(),
        plan,
        folder: String::new(),
        base: None,
        approval: None,
        runs: Vec::new(),
        operations: Vec::new(),
        closure: None,
    }
}

/// Returns the changed flow, or `None` for an exact repeat.
pub(crate) fn apply(
    flow: &Flow,
    mutation: &Mutation,
    caller: &CallContext,
) -> Result<Option<Flow>, Problem> {
    let Mutation { operation_id: id, expected_revision, change } = mutation;
    validate::check(id, change)?;
    if mutation.is_replay_in(flow) {
        return Ok(None);
    }
    if flow.operations.iter().any(|done| done.id == *id) {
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
    steps::apply(flow, &mut changed, change, caller)?;
    let id = id.clone();
    let input = mutation.input_hash();
    let revision = changed.revision;
    changed.operations.push(Operation { id, input, revision });
    let is_full = || {
        changed.operations.len() > MAX_OPERATIONS
            || serde_json::to_vec(&changed).is_ok_and(|json| json.len() > MAX_FLOW_BYTES)
    };
    if changed.closure.is_none() && is_full() {
        let hint = "close it as deferred, and plan the rest anew";
        return Err(Code::TooLarge.because("the flow has no room for more", hint));
    }
    Ok(Some(changed))
}

/// The id of the flow that a validation's or a review's id belongs to.
pub(crate) fn flow_of(id: &str) -> &str {
    id.trim().split('-').next().unwrap_or_default()
}

/// The id by which a change names its flow. Any other change is for the worktree's flow.
pub(crate) fn named_flow(change: &Change) -> Option<&str> {
    match change {
        Change::FeatureComplete { review: id, .. } | Change::SessionClose { flow: id, .. } => {
            Some(id)
        }
        _ => None,
    }
}
