//! Flow's requests and responses.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ending, Feature, Finding, Flow, Plan, PlanApproval, Run, Verdict};
use crate::names::named_enum;
use crate::sync::WorkingDirectory;

pub const MAX_DIFF_BYTES: usize = 400 * 1024;

/// The calling device's account of the worktree that a call is made in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Workspace {
    /// A hash of its path.
    pub id: String,
    pub place: WorkingDirectory,
    /// Where the caller is, from the worktree's root.
    #[serde(default)]
    pub folder: String,
    /// The person's own rules keep it to themselves.
    #[serde(default)]
    pub private: bool,
    /// Null if it could not be computed. `failure` then says why.
    pub digest: Option<String>,
    pub failure: Option<String>,
    pub head: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    #[schemars(description = "Save a draft plan. A new flow expects revision 0.")]
    PlanSave { goal: String, plan: Plan },
    #[schemars(description = "Freeze the plan, once your person has approved it.")]
    PlanApprove {},
    #[schemars(description = "Start work on one feature.")]
    RunStart {
        /// By default the first that can run.
        #[schemars(description = "By default the next that can run")]
        feature: Option<String>,
    },
    #[schemars(description = "Arm a check. Run exactly this text as your next shell command.")]
    ValidationStart { command: String },
    #[schemars(
        description = "Ask for the independent review of validated work. Edit nothing afterwards."
    )]
    ReviewStart {
        #[schemars(description = "What changed")]
        summary: String,
        #[serde(default)]
        #[schemars(description = "Risks to look at")]
        focus: Vec<String>,
        /// A session or a person to send the assignment to.
        #[schemars(
            description = "A session or @person to send it to, in place of the flow-reviewer agent"
        )]
        reviewer: Option<String>,
    },
    /// With no verdict, it completes a feature that was passed from outside its worktree.
    #[schemars(
        description = "Submit your verdict as the reviewer. With no verdict: complete a feature \
                       that was passed from another worktree."
    )]
    FeatureComplete {
        #[schemars(description = "Its id")]
        review: String,
        verdict: Option<Verdict>,
        #[serde(default)]
        summary: String,
        #[serde(default)]
        findings: Vec<Finding>,
    },
    #[schemars(
        description = "Supersede a feature's run and its dependents', to try again. Files stay \
                       as they are."
    )]
    FeatureReset { feature: String },
    #[schemars(description = "Close the flow for good.")]
    SessionClose {
        #[schemars(description = "Its id")]
        flow: String,
        kind: Ending,
        #[serde(default)]
        summary: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ChangeRequest {
    pub operation_id: String,
    pub expected_revision: u32,
    pub change: Change,
    pub workspace: Option<Workspace>,
    /// With `review_start`: the redacted changes, taken at the workspace's digest.
    pub diff: Option<String>,
    /// The calling subagent is the read-only reviewer.
    #[serde(default, rename = "reviewer")]
    pub is_reviewer: bool,
}

impl ChangeRequest {
    /// A request that a person makes directly, and so from no worktree.
    pub fn without_workspace(operation_id: String, expected_revision: u32, change: Change) -> Self {
        Self {
            operation_id,
            expected_revision,
            change,
            workspace: None,
            diff: None,
            is_reviewer: false,
        }
    }
}

named_enum! {
    View as "view" {
        Compact = "compact",
        Execution = "execution",
        Detail = "detail",
        Reviewer = "reviewer",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct StatusRequest {
    /// The id of a flow or of a review. By default, the workspace's open flow.
    #[schemars(description = "The id of another flow, or of a review")]
    pub flow: Option<String>,
    #[schemars(skip)]
    pub workspace: Option<Workspace>,
    pub view: Option<View>,
    /// Continues `text`.
    #[schemars(description = "")]
    pub cursor: Option<String>,
    #[schemars(skip)]
    pub max_bytes: Option<u32>,
}

/// What a harness's hooks showed of the first shell command after arming.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Observation {
    pub validation: String,
    #[serde(rename = "armed_command")]
    pub is_armed_command: bool,
    /// Null where the hook does not say. The transcript then has to.
    pub exit_code: Option<i32>,
    #[serde(rename = "complete")]
    pub is_complete: bool,
    /// Of the workspace, when the command ended.
    pub digest: Option<String>,
    /// Record a failure even if its output has not reached the archive. A pass always needs that.
    #[serde(default, rename = "last_try")]
    pub is_last_try: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ApprovalRequest {
    pub operation_id: String,
    /// The revision that the person has read.
    pub expected_revision: u32,
    pub password: Option<String>,
}

named_enum! {
    FlowStatus as "flow status" {
        Idle = "idle",
        Planning = "planning",
        Ready = "ready",
        Running = "running",
        Blocked = "blocked",
        Completed = "completed",
        Closed = "closed",
        /// Its stored state cannot be read. It is kept as it is.
        SetAside = "set_aside",
    }
}

named_enum! {
    NextAction as "next action" {
        SavePlan = "save_plan",
        ApprovePlan = "approve_plan",
        StartRun = "start_run",
        Validate = "validate",
        RunCommand = "run_command",
        StartReview = "start_review",
        AwaitReview = "await_review",
        CompleteFeature = "complete_feature",
        Reset = "reset",
        Close = "close",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Progress {
    pub completed: u32,
    pub total: u32,
}

/// The active feature, for whoever works on it or reviews it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Brief {
    pub goal: String,
    pub gate: String,
    pub requirements: Vec<String>,
    pub decisions: Vec<String>,
    pub feature: Feature,
    pub run: Run,
    /// What blocked its earlier attempts.
    pub earlier_findings: Vec<Finding>,
    /// The commit that a review's diff starts from.
    pub base: Option<String>,
    /// In the reviewer's view.
    pub diff: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FlowReport {
    pub id: Option<String>,
    pub revision: u32,
    pub status: FlowStatus,
    pub approval: Option<PlanApproval>,
    pub progress: Progress,
    pub active_feature: Option<String>,
    /// The id of the validation that awaits its command.
    pub armed: Option<String>,
    pub next_action: Option<NextAction>,
    /// The operation had been carried out before, and nothing changed.
    pub replayed: bool,
    pub warnings: Vec<String>,
    /// In the execution view and the reviewer's.
    pub brief: Option<Brief>,
    /// In the detail view.
    pub flow: Option<Flow>,
    /// The same, as agents are shown it.
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FlowsRequest {
    /// Leave out those that are closed.
    pub open: bool,
    pub repo: Option<String>,
    pub user: Option<String>,
    /// Only those that this session worked on.
    pub session: Option<String>,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ListedFlow {
    pub id: String,
    pub status: FlowStatus,
    pub closed_as: Option<Ending>,
    pub goal: Option<String>,
    pub progress: Progress,
    pub user: String,
    pub repo: Option<String>,
    pub worktree: Option<String>,
    /// The addresses of the sessions that worked on it.
    pub sessions: Vec<String>,
    pub changed_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Flows {
    pub flows: Vec<ListedFlow>,
    pub next_cursor: Option<String>,
}
