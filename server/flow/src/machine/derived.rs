//! What follows from a flow's records, and so is never stored.

use rookery_protocol::flow::calls::{FlowStatus, Progress};
use rookery_protocol::flow::{
    Feature, Finding, Flow, Observed, Review, Run, RunState, Severity, Validation,
};

/// Questions about a flow that its records answer.
pub trait FlowQueries {
    fn status(&self) -> FlowStatus;
    fn progress(&self) -> Progress;
    fn feature(&self, id: &str) -> Option<&Feature>;
    /// The state of the feature's run that is not superseded.
    fn state_of(&self, feature: &str) -> Option<RunState>;
    fn run_in(&self, state: RunState) -> Option<&Run>;
    /// The first feature that has no run and whose dependencies are complete.
    fn runnable(&self) -> Option<&Feature>;
    /// Whether every other feature is complete.
    fn is_last(&self, feature: &str) -> bool;
    fn armed(&self) -> Option<&Validation>;
    /// The active run's review, while it has no verdict.
    fn pending_review(&self) -> Option<&Review>;
    fn last_completed(&self) -> Option<&Run>;
    /// What blocked the feature's superseded runs.
    fn earlier_findings(&self, feature: &str) -> Vec<Finding>;
}

impl FlowQueries for Flow {
    fn status(&self) -> FlowStatus {
        let Progress { completed, total } = self.progress();
        match self {
            Self { revision: 0, .. } => FlowStatus::Idle,
            Self { closure: Some(_), .. } => FlowStatus::Closed,
            Self { approval: None, .. } => FlowStatus::Planning,
            _ if self.run_in(RunState::Active).is_some() => FlowStatus::Running,
            _ if self.run_in(RunState::Blocked).is_some() => FlowStatus::Blocked,
            _ if completed == total => FlowStatus::Completed,
            _ => FlowStatus::Ready,
        }
    }

    fn progress(&self) -> Progress {
        let completed = self.runs.iter().filter(|run| run.state == RunState::Completed).count();
        Progress { completed: completed as u32, total: self.plan.features.len() as u32 }
    }

    fn feature(&self, id: &str) -> Option<&Feature> {
        self.plan.features.iter().find(|feature| feature.id == id)
    }

    fn state_of(&self, feature: &str) -> Option<RunState> {
        let states = self.runs.iter().filter(|run| run.feature == feature).map(|run| run.state);
        states.into_iter().find(|state| *state != RunState::Superseded)
    }

    fn run_in(&self, state: RunState) -> Option<&Run> {
        self.runs.iter().find(|run| run.state == state)
    }

    fn runnable(&self) -> Option<&Feature> {
        let is_complete = |id: &String| self.state_of(id) == Some(RunState::Completed);
        let mut waiting =
            self.plan.features.iter().filter(|feature| self.state_of(&feature.id).is_none());
        waiting.find(|feature| feature.depends_on.iter().all(is_complete))
    }

    fn is_last(&self, feature: &str) -> bool {
        let mut others = self.plan.features.iter().filter(|other| other.id != feature);
        others.all(|other| self.state_of(&other.id) == Some(RunState::Completed))
    }

    fn armed(&self) -> Option<&Validation> {
        self.run_in(RunState::Active)?
            .validations
            .last()
            .filter(|validation| validation.outcome == Observed::Armed)
    }

    fn pending_review(&self) -> Option<&Review> {
        self.run_in(RunState::Active)?.review.as_ref().filter(|review| review.result.is_none())
    }

    fn last_completed(&self) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.state == RunState::Completed)
    }

    fn earlier_findings(&self, feature: &str) -> Vec<Finding> {
        let earlier = self
            .runs
            .iter()
            .filter(|run| run.feature == feature && run.state == RunState::Superseded);
        let findings = earlier.filter_map(|run| run.review.as_ref()?.result.as_ref());
        findings
            .flat_map(|result| &result.findings)
            .filter(|finding| finding.severity == Severity::Blocking)
            .cloned()
            .collect()
    }
}

pub fn active_mut(flow: &mut Flow) -> Option<&mut Run> {
    flow.runs.iter_mut().find(|run| run.state == RunState::Active)
}

/// The passes that still hold: each is newer than any failure and than any other end of its own
/// command, and saw the workspace as it is. An unknown digest is taken to be unchanged.
pub fn valid_passes<'a>(run: &'a Run, digest: Option<&str>) -> Vec<&'a Validation> {
    let mut passes: Vec<&Validation> = Vec::new();
    for validation in &run.validations {
        match validation.outcome {
            Observed::Failed => passes.clear(),
            Observed::Mismatched => {}
            _ => passes.retain(|pass| pass.command != validation.command),
        }
        passes.extend(Some(validation).filter(|validation| validation.outcome == Observed::Passed));
    }
    passes.retain(|pass| digest.is_none_or(|digest| pass.digest == digest));
    passes
}

/// Once the gate has failed for a feature, no smaller command stands in for it.
pub fn needs_gate(flow: &Flow, run: &Run) -> bool {
    let mut validations = flow
        .runs
        .iter()
        .filter(|attempt| attempt.feature == run.feature)
        .flat_map(|attempt| &attempt.validations);
    flow.is_last(&run.feature)
        || validations.any(|validation| validation.broad && validation.outcome == Observed::Failed)
}
