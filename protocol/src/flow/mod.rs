//! Flow's records. None holds a time: order comes from revisions.

pub mod calls;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Agent;
use crate::names::named_enum;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Flow {
    /// Also the address of its record, once it is closed.
    pub id: String,
    pub revision: u32,
    pub goal: String,
    pub plan: Plan,
    /// Where the plan was saved, from the worktree's root. The gate runs there.
    pub folder: String,
    /// The commit that was checked out then.
    pub base: Option<String>,
    pub approval: Option<PlanApproval>,
    pub runs: Vec<Run>,
    pub operations: Vec<Operation>,
    pub closure: Option<Closure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub summary: String,
    /// The one command that counts as broad validation.
    #[schemars(description = "The one shell command that runs the project's checks")]
    pub gate: String,
    #[serde(default)]
    pub requirements: Vec<String>,
    #[serde(default)]
    pub decisions: Vec<String>,
    pub features: Vec<Feature>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Feature {
    #[schemars(description = "Short, such as parse-dates")]
    pub id: String,
    pub title: String,
    #[serde(default)]
    #[schemars(description = "What it must do")]
    pub summary: String,
    #[serde(default)]
    #[schemars(description = "Files")]
    pub targets: Vec<String>,
    /// How to check it. Only readers use this.
    #[serde(default)]
    #[schemars(description = "How to check it")]
    pub validation: Vec<String>,
    #[serde(default)]
    #[schemars(description = "Feature ids")]
    pub depends_on: Vec<String>,
}

/// A person, or one of their sessions. A subagent counts as its top session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Worker {
    pub user: String,
    pub session: Option<String>,
    pub agent: Option<Agent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PlanApproval {
    pub by: Worker,
    /// They proved to be the person, and not an agent of theirs.
    pub by_person: bool,
    pub revision: u32,
}

named_enum! {
    RunState as "run state" {
        Active = "active",
        Completed = "completed",
        Blocked = "blocked",
        Superseded = "superseded",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub feature: String,
    pub attempt: u32,
    pub state: RunState,
    pub revision: u32,
    /// The commit that was checked out when it started.
    pub base: Option<String>,
    /// The sessions that started it, validated it or asked for its review.
    pub sessions: Vec<String>,
    pub validations: Vec<Validation>,
    pub review: Option<Review>,
}

named_enum! {
    Observed as "outcome" {
        /// The command has not been seen to end.
        Armed = "armed",
        Passed = "passed",
        Failed = "failed",
        /// It had no exit status, or its output was cut.
        Incomplete = "incomplete",
        /// The next command was another one.
        Mismatched = "mismatched",
        /// The workspace changed between arming and the command's end.
        Stale = "stale",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Validation {
    pub id: String,
    pub revision: u32,
    pub command: String,
    /// The command is the plan's gate.
    pub broad: bool,
    pub digest: String,
    pub session: String,
    pub outcome: Observed,
    pub exit_code: Option<i32>,
    /// The address of the command's output.
    pub output: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Review {
    pub id: String,
    pub revision: u32,
    /// Every other feature was complete.
    #[serde(rename = "final")]
    pub is_final: bool,
    pub digest: String,
    /// The ids of the passes that it rests on.
    pub validations: Vec<String>,
    pub summary: String,
    pub focus: Vec<String>,
    /// The message that took it to another session.
    pub message: Option<String>,
    pub result: Option<ReviewResult>,
}

named_enum! {
    Verdict as "verdict" {
        Passed = "passed",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ReviewResult {
    pub verdict: Verdict,
    pub summary: String,
    pub findings: Vec<Finding>,
    pub by: Worker,
    /// It came from the read-only reviewer agent, and not from a session with all its tools.
    pub sandboxed: bool,
    pub revision: u32,
}

named_enum! {
    Severity as "severity" {
        Blocking = "blocking",
        Advisory = "advisory",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub severity: Severity,
    pub summary: String,
    #[schemars(description = "Required if blocking")]
    pub evidence: Option<String>,
}

named_enum! {
    Ending as "way to close" {
        Completed = "completed",
        Deferred = "deferred",
        Abandoned = "abandoned",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Closure {
    pub kind: Ending,
    pub summary: String,
    pub by: Worker,
    pub revision: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub id: String,
    /// A hash of what was asked.
    pub input: String,
    pub revision: u32,
}

named_enum! {
    /// Who may approve a plan.
    Approver as "approver" {
        /// An agent may, when its person says so.
        Anyone = "anyone",
        Person = "person",
    }
}
