//! What a request, and a stored flow, must be like whatever the state.

use std::collections::HashSet;

use rookery_protocol::flow::calls::Change;
use rookery_protocol::flow::{Finding, Flow, Observed, Plan, Run, RunState, Severity, Verdict};
use rookery_protocol::text::one_line;
use rookery_protocol::{Code, Problem};

use super::Derived;

const MAX_ITEMS: usize = 64;
const MAX_FINDINGS: usize = 100;
const MAX_TEXT: usize = 32 * 1024;
const LARGEST_PLAN: usize = 256 * 1024;

type Outcome = Result<(), Problem>;

pub fn check(operation_id: &str, change: &Change) -> Outcome {
    id("operation_id", operation_id)?;
    match change {
        Change::PlanSave { goal, plan } => text("goal", goal).and_then(|()| self::plan(plan)),
        Change::ValidationStart { command } => text("command", command),
        Change::ReviewStart { summary, focus, .. } => {
            text("summary", summary).and_then(|()| texts("focus", focus))
        }
        Change::FeatureComplete { verdict, summary, findings, .. } => {
            within("summary", summary.len(), MAX_TEXT, "bytes")
                .and_then(|()| result(*verdict, findings))
        }
        Change::SessionClose { summary, .. } => within("summary", summary.len(), MAX_TEXT, "bytes"),
        Change::PlanApprove {} | Change::RunStart { .. } | Change::FeatureReset { .. } => Ok(()),
    }
}

fn wrong(detail: impl Into<String>, hint: &str) -> Outcome {
    Err(Code::BadRequest.because(detail, hint))
}

fn within(name: &str, size: usize, most: usize, unit: &str) -> Outcome {
    let refusal = || {
        Code::TooLarge
            .because(format!("`{name}` has {size} {unit}"), format!("give at most {most}"))
    };
    (size <= most).then_some(()).ok_or_else(refusal)
}

fn id(name: &str, id: &str) -> Outcome {
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c));
    if is_plain && id.len() <= 128 && id.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    let hint = "use up to 128 letters, digits and `._:-`, starting with a letter or a digit";
    wrong(format!("`{}` is no usable `{name}`", one_line(id, 80)), hint)
}

fn text(name: &str, text: &str) -> Outcome {
    if text.trim().is_empty() {
        return wrong(format!("`{name}` is blank"), "give it some text");
    }
    within(name, text.len(), MAX_TEXT, "bytes")
}

fn texts(name: &str, texts: &[String]) -> Outcome {
    within(name, texts.len(), MAX_ITEMS, "items")?;
    texts.iter().try_for_each(|it| text(name, it))
}

fn plan(plan: &Plan) -> Outcome {
    within("plan", serde_json::to_vec(plan).map_or(0, |it| it.len()), LARGEST_PLAN, "bytes")?;
    within("features", plan.features.len(), MAX_ITEMS, "items")?;
    text("summary", &plan.summary)?;
    text("gate", &plan.gate)?;
    texts("requirements", &plan.requirements)?;
    texts("decisions", &plan.decisions)?;
    let mut ids = HashSet::new();
    for feature in &plan.features {
        id("id", &feature.id)?;
        text("title", &feature.title)?;
        within("summary", feature.summary.len(), MAX_TEXT, "bytes")?;
        texts("targets", &feature.targets)?;
        texts("validation", &feature.validation)?;
        texts("depends_on", &feature.depends_on)?;
        if !ids.insert(&feature.id) {
            return wrong(
                format!("two features have the id `{}`", feature.id),
                "give each its own",
            );
        }
    }
    if ids.is_empty() {
        return wrong("the plan has no features", "give it at least one");
    }
    if let Some(unknown) =
        plan.features.iter().flat_map(|it| &it.depends_on).find(|id| !ids.contains(id))
    {
        return wrong(
            format!("`depends_on` names `{}`, which is no feature", one_line(unknown, 80)),
            "use the ids of this plan's features",
        );
    }
    let mut waiting: Vec<_> = plan.features.iter().collect();
    while let Some(free) =
        waiting.iter().position(|it| waiting.iter().all(|other| !it.depends_on.contains(&other.id)))
    {
        waiting.remove(free);
    }
    let stuck: Vec<_> = waiting.iter().map(|it| it.id.as_str()).collect();
    match stuck[..] {
        [] => Ok(()),
        _ => wrong(
            format!("a cycle of dependencies holds up {}", stuck.join(", ")),
            "take one of them out",
        ),
    }
}

fn result(verdict: Option<Verdict>, findings: &[Finding]) -> Outcome {
    within("findings", findings.len(), MAX_FINDINGS, "items")?;
    for Finding { severity, summary, evidence } in findings {
        let evidence = evidence.as_deref().unwrap_or_default();
        text("summary", summary)?;
        within("evidence", evidence.len(), MAX_TEXT, "bytes")?;
        if *severity == Severity::Blocking && evidence.trim().is_empty() {
            return wrong(
                "a blocking finding has no evidence",
                "give the file and line, or an address; or make it advisory",
            );
        }
    }
    match (verdict, findings.iter().any(|it| it.severity == Severity::Blocking)) {
        (None, _) if !findings.is_empty() => wrong("there are findings but no verdict", "give one"),
        (Some(Verdict::Passed), true) => wrong(
            "a review with a blocking finding cannot pass",
            "fail it, or make the finding advisory",
        ),
        (Some(Verdict::Failed), false) => {
            wrong("a failed review needs a blocking finding", "add one, with its evidence")
        }
        _ => Ok(()),
    }
}

/// Whether the machine could have written this flow.
pub fn is_sound(flow: &Flow) -> bool {
    let mut current = HashSet::new();
    let is_only_current =
        |run: &Run| run.state == RunState::Superseded || current.insert(run.feature.clone());
    plan(&flow.plan).is_ok()
        && flow.operations.iter().map(|it| it.revision).eq(1..=flow.revision)
        && (flow.approval.is_some() || flow.runs.is_empty())
        && flow.runs.iter().filter(|run| run.state == RunState::Active).count() <= 1
        && flow.runs.iter().all(is_only_current)
        && flow.runs.iter().all(|run| flow.feature(&run.feature).is_some() && is_sound_run(run))
}

fn is_sound_run(run: &Run) -> bool {
    let is_pass = |id: &String| {
        run.validations.iter().any(|it| it.id == *id && it.outcome == Observed::Passed)
    };
    let review = run.review.as_ref();
    let verdict = review.and_then(|it| Some(it.result.as_ref()?.verdict));
    review.is_none_or(|it| !it.validations.is_empty() && it.validations.iter().all(is_pass))
        && match run.state {
            RunState::Completed => verdict == Some(Verdict::Passed),
            RunState::Blocked => verdict == Some(Verdict::Failed),
            RunState::Active => verdict != Some(Verdict::Failed),
            RunState::Superseded => true,
        }
}
