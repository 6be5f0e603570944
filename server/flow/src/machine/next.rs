//! Works out the next action in a flow, and the advice for it. Refusals use that advice as a hint.

use rookery_protocol::flow::calls::{FlowStatus, NextAction};
use rookery_protocol::flow::{Approver, Flow, Observed, Review, Run, RunState, Validation};
use rookery_protocol::text::one_line;

use super::derived::{FlowQueries, needs_gate, valid_passes};

pub struct NextStep {
    pub action: NextAction,
    /// What stands in the way, if anything does.
    pub obstacle: Option<String>,
    pub advice: String,
}

impl NextStep {
    fn new(action: NextAction, advice: impl Into<String>) -> Self {
        Self { action, obstacle: None, advice: advice.into() }
    }

    fn because(self, obstacle: impl Into<String>) -> Self {
        Self { obstacle: Some(obstacle.into()), ..self }
    }
}

/// An unknown digest is taken to be unchanged. `None` once the flow is closed.
pub fn next(flow: &Flow, digest: Option<&str>, approver: Approver) -> Option<NextStep> {
    Some(match flow.status() {
        FlowStatus::Closed | FlowStatus::SetAside => return None,
        FlowStatus::Idle => {
            NextStep::new(NextAction::SavePlan, "save a plan with `flow_plan_save`")
        }
        FlowStatus::Planning => NextStep::new(
            NextAction::ApprovePlan,
            match approver {
                Approver::Anyone => {
                    "show the plan to your person; if they approve it, call `flow_plan_approve`"
                        .into()
                }
                Approver::Person => {
                    format!("ask your person to run `rookery flow approve {}`", flow.id)
                }
            },
        ),
        FlowStatus::Ready => {
            let advice = format!("start `{}` with `flow_run_start`", flow.runnable()?.id);
            NextStep::new(NextAction::StartRun, advice)
        }
        FlowStatus::Running => {
            let run = flow.run_in(RunState::Active)?;
            match &run.review {
                Some(review) => in_review(run, review, digest),
                None => before_review(flow, run, digest),
            }
        }
        FlowStatus::Blocked => {
            let feature = &flow.run_in(RunState::Blocked)?.feature;
            let advice = format!(
                "reset `{feature}` with `flow_feature_reset`, and mend the findings in a new run"
            );
            NextStep::new(NextAction::Reset, advice)
                .because(format!("`{feature}` failed its review"))
        }
        FlowStatus::Completed => {
            let run = flow.last_completed()?;
            changed_since(run, run.review.as_ref()?, digest).unwrap_or_else(|| {
                NextStep::new(NextAction::Close, "close it as completed with `flow_session_close`")
            })
        }
    })
}

fn changed_since(run: &Run, review: &Review, digest: Option<&str>) -> Option<NextStep> {
    digest.filter(|digest| *digest != review.digest)?;
    let advice = format!(
        "undo the change, or reset `{}` with `flow_feature_reset` and have it validated and reviewed again",
        run.feature
    );
    let obstacle = format!("the workspace has changed since review {} began", review.id);
    Some(NextStep::new(NextAction::Reset, advice).because(obstacle))
}

fn in_review(run: &Run, review: &Review, digest: Option<&str>) -> NextStep {
    let id = &review.id;
    changed_since(run, review, digest).unwrap_or_else(|| match (&review.result, &review.message) {
        (Some(_), _) => NextStep::new(
            NextAction::CompleteFeature,
            format!("it passed; in its worktree, call `flow_feature_complete` with review=\"{id}\" and no verdict"),
        ),
        (None, Some(message)) => NextStep::new(
            NextAction::AwaitReview,
            format!("edit nothing; message {message} took review {id} to its reviewer; `flow_status` with wait=true waits for the verdict"),
        ),
        (None, None) => NextStep::new(
            NextAction::AwaitReview,
            format!("edit nothing, and give review {id} to the `flow-reviewer` agent, which submits its own verdict; or another session runs /flow-review {id}"),
        ),
    })
}

fn before_review(flow: &Flow, run: &Run, digest: Option<&str>) -> NextStep {
    if let Some(armed) = flow.armed() {
        let advice = "run exactly that as your next shell command, in the foreground; if you have, arm it again, and `rookery doctor` checks the hooks";
        return NextStep::new(NextAction::RunCommand, advice).because(format!(
            "`{}` is armed, and has not been seen to end",
            one_line(&armed.command, 500)
        ));
    }
    let passes = valid_passes(run, digest);
    let needs_gate = needs_gate(flow, run);
    if passes.iter().any(|pass| pass.broad || !needs_gate) {
        return NextStep::new(
            NextAction::StartReview,
            "ask for the review with `flow_review_start`",
        );
    }
    let what = match needs_gate {
        true => format!("the gate `{}`", one_line(&flow.plan.gate, 500)),
        false => "a check".into(),
    };
    let advice = format!(
        "when the work is done, arm {what} with `flow_validation_start`, and run exactly that next"
    );
    let obstacle = match run.validations.last() {
        None => "nothing has been validated in this run".into(),
        Some(_) if !passes.is_empty() => {
            "only the gate counts here, and it has no current pass".into()
        }
        Some(last) => why_not_passing(last),
    };
    NextStep::new(NextAction::Validate, advice).because(obstacle)
}

fn why_not_passing(validation: &Validation) -> String {
    let command = one_line(&validation.command, 200);
    let output =
        validation.output.as_ref().map(|address| format!(" (see {address})")).unwrap_or_default();
    match validation.outcome {
        Observed::Failed => format!(
            "`{command}` failed with exit status {}{output}",
            validation.exit_code.unwrap_or(1)
        ),
        Observed::Mismatched => format!(
            "the command that ran was not the armed `{command}`, or ran in another folder{output}"
        ),
        Observed::Incomplete | Observed::Armed => format!(
            "`{command}` gave no exit status, or its output was cut{output}; it must run in the foreground and print little"
        ),
        Observed::Stale => format!(
            "the workspace changed before `{command}` ended; what it writes must be ignored by git"
        ),
        Observed::Passed => format!("the workspace has changed since `{command}` passed"),
    }
}
