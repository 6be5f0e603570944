//! What each change requires of a flow, and what it does to the flow.

use rookery_protocol::flow::calls::{Change, FlowStatus, NextAction};
use rookery_protocol::flow::{
    Approver, Closure, Ending, Flow, Observed, PlanApproval, Review, ReviewResult, Run, RunState,
    Validation, Verdict,
};
use rookery_protocol::text::one_line;
use rookery_protocol::{Code, Problem};

use super::CallContext;
use super::derived::{FlowQueries, active_mut, valid_passes};
use super::next::next;

type Result<T = ()> = std::result::Result<T, Problem>;

struct Step<'a> {
    before: &'a Flow,
    flow: &'a mut Flow,
    caller: &'a CallContext,
}

/// `flow` starts as a copy of `before` with the next revision.
pub fn apply(before: &Flow, flow: &mut Flow, change: &Change, caller: &CallContext) -> Result {
    let mut step = Step { before, flow, caller };
    if caller.is_reviewer && !matches!(change, Change::FeatureComplete { verdict: Some(_), .. }) {
        let hint = "submit it with `flow_feature_complete`";
        return Err(Code::Forbidden.because("a reviewer may change nothing but its verdict", hint));
    }
    let revision = step.flow.revision;
    let by = caller.by.clone();
    match change {
        _ if before.closure.is_some() => {
            return Err(step.refusal(Code::WrongStep, "the flow is closed"));
        }
        Change::PlanSave { goal, plan } => {
            step.require(
                before.approval.is_none(),
                "the plan is approved, and cannot change; only a closed flow makes way for another",
            )?;
            step.flow.goal = goal.clone();
            step.flow.plan = plan.clone();
            step.flow.folder = caller.folder.clone();
            step.flow.base = before.base.clone().or(caller.head.clone());
        }
        _ if before.revision == 0 => {
            return Err(step.refusal(Code::WrongStep, "this worktree has no open flow"));
        }
        Change::PlanApprove {} => {
            step.require(before.approval.is_none(), "the plan is approved already")?;
            if caller.approver == Approver::Person && !caller.is_person {
                return Err(
                    step.refusal(Code::Forbidden, "policy lets only a person approve a plan")
                );
            }
            step.flow.approval = Some(PlanApproval { by, by_person: caller.is_person, revision });
        }
        Change::RunStart { feature } => step.start_run(feature.as_deref())?,
        Change::ValidationStart { command } => step.arm(command)?,
        Change::ReviewStart { summary, focus, .. } => step.start_review(summary, focus)?,
        Change::FeatureComplete { review, verdict, summary, findings } => {
            let result = verdict.map(|verdict| ReviewResult {
                verdict,
                summary: summary.clone(),
                findings: findings.clone(),
                by,
                sandboxed: caller.is_reviewer,
                revision,
            });
            step.complete(review, result)?;
        }
        Change::FeatureReset { feature } => step.reset(feature)?,
        Change::SessionClose { kind, summary, .. } => {
            if *kind == Ending::Completed {
                step.require(
                    before.status() == FlowStatus::Completed,
                    "not every feature is complete",
                )?;
                step.require_next(NextAction::Close, Code::WorkspaceChanged)?;
            }
            active_mut(step.flow).into_iter().for_each(|run| run.state = RunState::Superseded);
            step.flow.closure =
                Some(Closure { kind: *kind, summary: summary.clone(), by, revision });
        }
    }
    Ok(())
}

impl<'a> Step<'a> {
    fn refusal(&self, code: Code, detail: impl Into<String>) -> Problem {
        let next = next(self.before, self.caller.digest.as_deref().ok(), self.caller.approver);
        code.because(
            detail,
            next.map_or("start another with `flow_plan_save`".into(), |step| step.advice),
        )
    }

    fn require(&self, holds: bool, otherwise: &str) -> Result {
        holds.then_some(()).ok_or_else(|| self.refusal(Code::WrongStep, otherwise))
    }

    /// Asks [`next`] itself, so that the status never advises a step that is then refused.
    fn require_next(&self, action: NextAction, code: Code) -> Result {
        match next(self.before, Some(&self.caller.digest.clone()?), self.caller.approver) {
            Some(next) if next.action == action => Ok(()),
            next => Err(self.refusal(
                code,
                next.and_then(|step| step.obstacle).unwrap_or("the flow is at another step".into()),
            )),
        }
    }

    fn session(&self) -> Result<String> {
        let hint = "call it from an agent; `rookery doctor` checks the hooks that name one";
        self.caller
            .by
            .session
            .clone()
            .ok_or_else(|| Code::UnknownCaller.because("the calling session is unknown", hint))
    }

    fn active(&self) -> Result<&'a Run> {
        self.before
            .run_in(RunState::Active)
            .ok_or_else(|| self.refusal(Code::WrongStep, "no run is active"))
    }

    /// Returns the active run, after adding the caller to the sessions that worked on it.
    fn work_on(&mut self) -> Result<&mut Run> {
        let session = self.session()?;
        let missing = self.refusal(Code::WrongStep, "no run is active");
        let run = active_mut(self.flow).ok_or(missing)?;
        if !run.sessions.contains(&session) {
            run.sessions.push(session);
        }
        Ok(run)
    }

    fn require_feature(&self, feature: &str) -> Result {
        let ids = || {
            self.before
                .plan
                .features
                .iter()
                .map(|feature| feature.id.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let unknown = || {
            Code::NotFound.because(
                format!("the plan has no feature `{}`", one_line(feature, 128)),
                format!("use one of {}", ids()),
            )
        };
        self.before.feature(feature).map(drop).ok_or_else(unknown)
    }

    fn start_run(&mut self, named: Option<&str>) -> Result {
        let flow = self.before;
        self.caller.digest.clone()?;
        self.require(
            flow.status() == FlowStatus::Ready,
            &format!("no run can start while the flow is {}", flow.status()),
        )?;
        let id = named.or(flow.runnable().map(|feature| feature.id.as_str())).unwrap_or_default();
        self.require_feature(id)?;
        self.require(flow.state_of(id).is_none(), &format!("`{id}` is complete"))?;
        for needed in flow.feature(id).into_iter().flat_map(|feature| &feature.depends_on) {
            self.require(
                flow.state_of(needed) == Some(RunState::Completed),
                &format!("`{id}` depends on `{needed}`"),
            )?;
        }
        self.flow.runs.push(Run {
            feature: id.into(),
            attempt: flow.runs.iter().filter(|run| run.feature == id).count() as u32 + 1,
            state: RunState::Active,
            revision: self.flow.revision,
            base: self.caller.head.clone(),
            sessions: Vec::new(),
            validations: Vec::new(),
            review: None,
        });
        self.work_on().map(drop)
    }

    fn arm(&mut self, command: &str) -> Result {
        self.require(self.active()?.review.is_none(), "the run's review has begun")?;
        if command == self.flow.plan.gate
            && self.caller.digest.is_ok()
            && self.caller.folder != self.flow.folder
        {
            let hint = format!(
                "go to ./{} of the worktree, and arm it there",
                one_line(&self.flow.folder, 200)
            );
            return Err(Code::WrongStep
                .because("the gate runs in the folder where the plan was saved", hint));
        }
        let validation = Validation {
            id: format!("{}-v{}", self.flow.id, self.flow.revision),
            revision: self.flow.revision,
            command: command.into(),
            broad: command == self.flow.plan.gate,
            digest: self.caller.digest.clone()?,
            session: self.session()?,
            outcome: Observed::Armed,
            exit_code: None,
            output: None,
        };
        let validations = &mut self.work_on()?.validations;
        // It may have run and failed unseen, so it must not leave an earlier pass standing.
        let unseen =
            validations.iter_mut().filter(|validation| validation.outcome == Observed::Armed);
        unseen.for_each(|validation| validation.outcome = Observed::Incomplete);
        validations.push(validation);
        Ok(())
    }

    fn start_review(&mut self, summary: &str, focus: &[String]) -> Result {
        let run = self.active()?;
        let digest = self.caller.digest.clone()?;
        self.require(run.review.is_none(), "a run has one review, and this one's has begun")?;
        self.require_next(NextAction::StartReview, Code::NotValidated)?;
        self.work_on()?.review = Some(Review {
            id: format!("{}-r{}", self.before.id, self.before.revision + 1),
            revision: self.before.revision + 1,
            is_final: self.before.is_last(&run.feature),
            validations: valid_passes(run, Some(&digest))
                .iter()
                .map(|pass| pass.id.clone())
                .collect(),
            digest,
            summary: summary.into(),
            focus: focus.to_vec(),
            message: None,
            result: None,
        });
        Ok(())
    }

    fn complete(&mut self, id: &str, result: Option<ReviewResult>) -> Result {
        let run = self.active()?;
        let review = run.review.as_ref().filter(|review| review.id == id);
        let review = review
            .ok_or_else(|| self.refusal(Code::WrongStep, "that review is not the active run's"))?;
        let state = match &result {
            None => {
                self.require(review.result.is_some(), "the review has no verdict yet")?;
                self.require_next(NextAction::CompleteFeature, Code::WorkspaceChanged)?;
                RunState::Completed
            }
            Some(result) => {
                self.require(review.result.is_none(), "the review has its verdict")?;
                self.require_independence(&run.feature, id)?;
                match result.verdict {
                    Verdict::Failed => RunState::Blocked,
                    // Only the worktree's own device can say that nothing has changed.
                    Verdict::Passed if self.caller.digest.is_err() => RunState::Active,
                    Verdict::Passed => {
                        self.require_next(NextAction::AwaitReview, Code::WorkspaceChanged)?;
                        RunState::Completed
                    }
                }
            }
        };
        if let Some(run) = active_mut(self.flow) {
            run.state = state;
            if let Some(review) = run.review.as_mut().filter(|review| review.result.is_none()) {
                review.result = result;
            }
        }
        Ok(())
    }

    fn require_independence(&self, feature: &str, review: &str) -> Result {
        let session = self.session()?;
        // The last review is of the whole change.
        let mut attempts = self
            .before
            .runs
            .iter()
            .filter(|run| run.feature == feature || self.before.is_last(feature));
        if self.caller.is_reviewer || !attempts.any(|run| run.sessions.contains(&session)) {
            return Ok(());
        }
        Err(Code::NotIndependent.because(
            "this session worked on what is under review, so neither it nor an ordinary subagent of it can give the verdict",
            format!("give review {review} to the `flow-reviewer` agent, or have another session run /flow-review {review}"),
        ))
    }

    fn reset(&mut self, feature: &str) -> Result {
        self.require_feature(feature)?;
        self.require(
            self.before.state_of(feature).is_some(),
            &format!("`{feature}` has no run to reset"),
        )?;
        let mut undone = vec![feature];
        while let Some(dependent) = self.before.plan.features.iter().find(|candidate| {
            !undone.contains(&candidate.id.as_str())
                && candidate.depends_on.iter().any(|id| undone.contains(&id.as_str()))
        }) {
            undone.push(&dependent.id);
        }
        let runs = self.flow.runs.iter_mut().filter(|run| undone.contains(&run.feature.as_str()));
        runs.for_each(|run| run.state = RunState::Superseded);
        Ok(())
    }
}
