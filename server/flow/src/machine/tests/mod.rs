//! Tests of Flow's rules. None of them needs a database.

mod access;
mod evidence;
mod histories;
mod steps;

use rookery_protocol::flow::calls::{FlowStatus, NextAction, Observation};
use rookery_protocol::flow::{Observed, RunState};
use serde_json::{Value, json};

use super::evidence::{ArchivedCommand, observe};
use super::*;

const GATE: &str = "make check";
const DIGEST: &str = "unchanged";

fn change(json: Value) -> Change {
    serde_json::from_value(json).unwrap()
}

fn plan(features: Value) -> Change {
    let plan = json!({ "summary": "s", "gate": GATE, "features": features });
    change(json!({ "plan_save": { "goal": "g", "plan": plan } }))
}

fn caller(session: &str) -> CallContext {
    CallContext {
        by: Worker { user: "u".into(), session: Some(session.into()), agent: None },
        is_person: false,
        is_reviewer: false,
        approver: Approver::Anyone,
        digest: Ok(DIGEST.into()),
        head: None,
        folder: String::new(),
    }
}

fn mutation(flow: &Flow, change: Change) -> Mutation {
    let operation_id = format!("step{}", flow.revision);
    Mutation { operation_id, expected_revision: flow.revision, change }
}

fn step_as(flow: &Flow, caller: &CallContext, json: Value) -> Result<Flow, Code> {
    let changed = apply(flow, &mutation(flow, change(json)), caller);
    changed.map(Option::unwrap).map_err(|problem| problem.code)
}

fn step(flow: &Flow, json: Value) -> Result<Flow, Code> {
    step_as(flow, &caller("worker"), json)
}

/// A flow whose feature `b` depends on its feature `a`.
fn planned() -> Flow {
    let features =
        json!([{ "id": "a", "title": "t" }, { "id": "b", "title": "t", "depends_on": ["a"] }]);
    step(&empty_flow("f".into()), json!(plan(features))).unwrap()
}

fn approved() -> Flow {
    step(&planned(), json!({ "plan_approve": {} })).unwrap()
}

fn started(flow: &Flow) -> Flow {
    step(flow, json!({ "run_start": {} })).unwrap()
}

fn armed(flow: &Flow, command: &str) -> Flow {
    step(flow, json!({ "validation_start": { "command": command } })).unwrap()
}

/// What hooks see when the armed command ends with this status.
fn seen_exit(flow: &Flow, exit_code: i32) -> Observation {
    Observation {
        validation: flow.armed().unwrap().id.clone(),
        is_armed_command: true,
        exit_code: Some(exit_code),
        is_complete: true,
        digest: Some(DIGEST.into()),
        is_last_try: false,
    }
}

fn archived_exit(exit_code: i32) -> ArchivedCommand {
    ArchivedCommand {
        address: "s/1".into(),
        is_armed_command: true,
        exit_code: Some(exit_code),
        failed: exit_code != 0,
    }
}

fn validated(flow: &Flow, command: &str, exit_code: i32) -> Flow {
    let mut flow = armed(flow, command);
    let seen = seen_exit(&flow, exit_code);
    observe(&mut flow, &seen, Some(archived_exit(exit_code))).unwrap();
    flow
}

fn start_review(flow: &Flow) -> Result<Flow, Code> {
    step(flow, json!({ "review_start": { "summary": "s" } }))
}

/// Starts the next feature and takes it as far as its review.
fn in_review(flow: &Flow) -> Flow {
    start_review(&validated(&started(flow), GATE, 0)).unwrap()
}

fn passing_verdict(flow: &Flow) -> Value {
    let review = &flow.pending_review().unwrap().id;
    json!({ "feature_complete": { "review": review, "verdict": "passed" } })
}

fn complete_next_feature(flow: &Flow) -> Flow {
    let flow = in_review(flow);
    step_as(&flow, &caller("other"), passing_verdict(&flow)).unwrap()
}
