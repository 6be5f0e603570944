//! Checks the form of a request or a stored flow, whatever the state of the flow.

use std::collections::HashSet;

use rookery_protocol::flow::calls::{Change, MAX_DIFF_BYTES};
use rookery_protocol::flow::{Finding, Flow, Observed, Plan, Run, RunState, Severity, Verdict};
use rookery_protocol::text::one_line;
use rookery_protocol::{Code, Problem};

use super::FlowQueries;

const MAX_ITEMS: usize = 64;
const MAX_FINDINGS: usize = 100;
const MAX_TEXT_BYTES: usize = 32 * 1024;
const MAX_PLAN_BYTES: usize = 256 * 1024;

type Check = Result<(), Problem>;

pub fn check(operation_id: &str, change: &Change) -> Check {
    check_id("operation_id", operation_id)?;
    match change {
        Change::PlanSave { goal, plan } => check_text("goal", goal).and_then(|()| check_plan(plan)),
        Change::ValidationStart { command } => check_text("command", command),
        Change::ReviewStart { summary, focus, .. } => {
            check_text("summary", summary).and_then(|()| check_texts("focus", focus))
        }
        Change::FeatureComplete { verdict, summary, findings, .. } => {
            check_size("summary", summary.len(), MAX_TEXT_BYTES, "bytes")
                .and_then(|()| check_result(*verdict, findings))
        }
        Change::SessionClose { summary, .. } => {
            check_size("summary", summary.len(), MAX_TEXT_BYTES, "bytes")
        }
        Change::PlanApprove {} | Change::RunStart { .. } | Change::FeatureReset { .. } => Ok(()),
    }
}

/// Devices cut a diff to the limit. The server refuses only a diff of more than twice that.
pub fn check_diff_size(diff: Option<&str>) -> Check {
    if diff.is_some_and(|diff| diff.len() > 2 * MAX_DIFF_BYTES) {
        let hint = format!("cut it to {MAX_DIFF_BYTES} bytes");
        return Err(Code::TooLarge.because("the diff is too long", hint));
    }
    Ok(())
}

fn bad_request(detail: impl Into<String>, hint: &str) -> Check {
    Err(Code::BadRequest.because(detail, hint))
}

fn check_size(name: &str, size: usize, max: usize, unit: &str) -> Check {
    let refusal = || {
        Code::TooLarge.because(format!("`{name}` has {size} {unit}"), format!("give at most {max}"))
    };
    (size <= max).then_some(()).ok_or_else(refusal)
}

fn check_id(name: &str, id: &str) -> Check {
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c));
    if is_plain && id.len() <= 128 && id.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    let hint = "use up to 128 letters, digits and `._:-`, starting with a letter or a digit";
    bad_request(format!("`{}` is no usable `{name}`", one_line(id, 80)), hint)
}

fn check_text(name: &str, text: &str) -> Check {
    if text.trim().is_empty() {
        return bad_request(format!("`{name}` is blank"), "give it some text");
    }
    check_size(name, text.len(), MAX_TEXT_BYTES, "bytes")
}

fn check_texts(name: &str, texts: &[String]) -> Check {
    check_size(name, texts.len(), MAX_ITEMS, "items")?;
    texts.iter().try_for_each(|text| check_text(name, text))
}

fn check_plan(plan: &Plan) -> Check {
    check_size(
        "plan",
        serde_json::to_vec(plan).map_or(0, |json| json.len()),
        MAX_PLAN_BYTES,
        "bytes",
    )?;
    check_size("features", plan.features.len(), MAX_ITEMS, "items")?;
    check_text("summary", &plan.summary)?;
    check_text("gate", &plan.gate)?;
    check_texts("requirements", &plan.requirements)?;
    check_texts("decisions", &plan.decisions)?;
    let mut ids = HashSet::new();
    for feature in &plan.features {
        check_id("id", &feature.id)?;
        check_text("title", &feature.title)?;
        check_size("summary", feature.summary.len(), MAX_TEXT_BYTES, "bytes")?;
        check_texts("targets", &feature.targets)?;
        check_texts("validation", &feature.validation)?;
        check_texts("depends_on", &feature.depends_on)?;
        if !ids.insert(&feature.id) {
            return bad_request(
                format!("two features have the id `{}`", feature.id),
                "give each its own",
            );
        }
    }
    if ids.is_empty() {
        return bad_request("the plan has no features", "give it at least one");
    }
    if let Some(unknown) =
        plan.features.iter().flat_map(|feature| &feature.depends_on).find(|id| !ids.contains(id))
    {
        return bad_request(
            format!("`depends_on` names `{}`, which is no feature", one_line(unknown, 80)),
            "use the ids of this plan's features",
        );
    }
    let mut waiting: Vec<_> = plan.features.iter().collect();
    while let Some(free) = waiting
        .iter()
        .position(|feature| waiting.iter().all(|other| !feature.depends_on.contains(&other.id)))
    {
        waiting.remove(free);
    }
    let stuck: Vec<_> = waiting.iter().map(|feature| feature.id.as_str()).collect();
    match stuck[..] {
        [] => Ok(()),
        _ => bad_request(
            format!("a cycle of dependencies holds up {}", stuck.join(", ")),
            "take one of them out",
        ),
    }
}

fn check_result(verdict: Option<Verdict>, findings: &[Finding]) -> Check {
    check_size("findings", findings.len(), MAX_FINDINGS, "items")?;
    for Finding { severity, summary, evidence } in findings {
        let evidence = evidence.as_deref().unwrap_or_default();
        check_text("summary", summary)?;
        check_size("evidence", evidence.len(), MAX_TEXT_BYTES, "bytes")?;
        if *severity == Severity::Blocking && evidence.trim().is_empty() {
            return bad_request(
                "a blocking finding has no evidence",
                "give the file and line, or an address; or make it advisory",
            );
        }
    }
    match (verdict, findings.iter().any(|finding| finding.severity == Severity::Blocking)) {
        (None, _) if !findings.is_empty() => {
            bad_request("there are findings but no verdict", "give one")
        }
        (Some(Verdict::Passed), true) => bad_request(
            "a review with a blocking finding cannot pass",
            "fail it, or make the finding advisory",
        ),
        (Some(Verdict::Failed), false) => {
            bad_request("a failed review needs a blocking finding", "add one, with its evidence")
        }
        _ => Ok(()),
    }
}

/// Whether the machine could have written this flow.
pub fn is_consistent(flow: &Flow) -> bool {
    let mut current = HashSet::new();
    let is_only_current =
        |run: &Run| run.state == RunState::Superseded || current.insert(run.feature.clone());
    check_plan(&flow.plan).is_ok()
        && flow.operations.iter().map(|operation| operation.revision).eq(1..=flow.revision)
        && (flow.approval.is_some() || flow.runs.is_empty())
        && flow.runs.iter().filter(|run| run.state == RunState::Active).count() <= 1
        && flow.runs.iter().all(is_only_current)
        && flow
            .runs
            .iter()
            .all(|run| flow.feature(&run.feature).is_some() && is_consistent_run(run))
}

fn is_consistent_run(run: &Run) -> bool {
    let is_pass = |id: &String| {
        run.validations
            .iter()
            .any(|validation| validation.id == *id && validation.outcome == Observed::Passed)
    };
    let review = run.review.as_ref();
    let verdict = review.and_then(|review| Some(review.result.as_ref()?.verdict));
    review.is_none_or(|review| {
        !review.validations.is_empty() && review.validations.iter().all(is_pass)
    }) && match run.state {
        RunState::Completed => verdict == Some(Verdict::Passed),
        RunState::Blocked => verdict == Some(Verdict::Failed),
        RunState::Active => verdict != Some(Verdict::Failed),
        RunState::Superseded => true,
    }
}
