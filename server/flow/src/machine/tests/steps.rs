//! The guards of single changes.

use super::*;
use crate::machine::access::workspace_digest;

#[test]
fn a_plan_must_be_an_acyclic_graph_of_known_features() {
    let feature = |id, needs: &[&str]| json!({ "id": id, "title": "t", "depends_on": needs });
    for (features, cause) in [
        (json!([]), "no features"),
        (json!([feature("a", &[]), feature("a", &[])]), "two features"),
        (json!([feature("a", &["z"])]), "no feature"),
        (json!([feature("a", &["a"])]), "holds up a"),
        (json!([feature("a", &["b"]), feature("b", &["a"]), feature("c", &[])]), "holds up a, b"),
        (json!([feature("a b", &[])]), "no usable"),
    ] {
        let refusal = validate::check("op", &plan(features)).unwrap_err();
        assert!(refusal.detail.contains(cause), "{refusal}");
    }
}

#[test]
fn a_full_flow_can_still_be_closed() {
    let mut flow = planned();
    flow.operations.resize(MAX_OPERATIONS, flow.operations[0].clone());
    assert_eq!(step(&flow, json!({ "plan_approve": {} })), Err(Code::TooLarge));
    assert!(step(&flow, json!({ "session_close": { "flow": "f", "kind": "abandoned" } })).is_ok());
}

#[test]
fn a_retry_must_be_exact_and_a_new_request_must_be_current() {
    let first = mutation(&planned(), Change::PlanApprove {});
    let outcome = |mutation: &Mutation| {
        apply(&approved(), mutation, &caller("worker")).map_err(|problem| problem.code)
    };
    assert_eq!(outcome(&first), Ok(None));
    let refreshed = Mutation { expected_revision: 2, ..first.clone() };
    assert_eq!(outcome(&refreshed), Err(Code::OperationReused));
    let renamed = Mutation { operation_id: "another".into(), ..first };
    assert_eq!(outcome(&renamed), Err(Code::StaleRevision));
}

#[test]
fn a_closed_flow_answers_only_to_its_id_and_to_a_retry() {
    let close = json!({ "session_close": { "flow": "f", "kind": "deferred" } });
    let closed = step(&approved(), close).unwrap();
    let retry = mutation(&planned(), Change::PlanApprove {});
    let fresh = mutation(&closed, Change::PlanApprove {});
    assert!(retry.is_for_closed_flow(false, Some(&closed)));
    assert!(fresh.is_for_closed_flow(true, Some(&closed)));
    assert!(!fresh.is_for_closed_flow(false, Some(&closed)));
    assert_eq!(step(&closed, json!({ "run_start": {} })), Err(Code::WrongStep));
}

#[test]
fn policy_can_reserve_approval_for_a_person() {
    let approve = |is_person| {
        let caller = CallContext { approver: Approver::Person, is_person, ..caller("worker") };
        step_as(&planned(), &caller, json!({ "plan_approve": {} })).map(|flow| flow.status())
    };
    assert_eq!(approve(false), Err(Code::Forbidden));
    assert_eq!(approve(true), Ok(FlowStatus::Ready));
}

#[test]
fn a_feature_waits_for_its_dependencies() {
    let start = |flow: &Flow, id| step(flow, json!({ "run_start": { "feature": id } })).map(drop);
    assert_eq!(start(&approved(), "b"), Err(Code::WrongStep));
    assert_eq!(start(&approved(), "z"), Err(Code::NotFound));
    assert_eq!(start(&complete_next_feature(&approved()), "b"), Ok(()));
}

#[test]
fn the_gate_runs_only_in_the_folder_of_the_plan() {
    let below = CallContext { folder: "docs".into(), ..caller("worker") };
    let arm = |command| {
        let change = json!({ "validation_start": { "command": command } });
        step_as(&started(&approved()), &below, change).map(drop)
    };
    assert_eq!(arm(GATE), Err(Code::WrongStep));
    assert_eq!(arm("true"), Ok(()));
}

#[test]
fn a_small_check_stands_in_for_neither_a_failed_gate_nor_the_last_one() {
    let review_after_check = |flow: &Flow| start_review(&validated(flow, "true", 0)).map(drop);
    let first = started(&approved());
    assert_eq!(review_after_check(&first), Ok(()));
    assert_eq!(review_after_check(&validated(&first, GATE, 1)), Err(Code::NotValidated));
    let last = started(&complete_next_feature(&approved()));
    assert_eq!(review_after_check(&last), Err(Code::NotValidated));
}

#[test]
fn the_reviewer_agent_gives_a_verdict_and_changes_nothing_else() {
    let flow = in_review(&approved());
    let reviewer = CallContext { is_reviewer: true, ..caller("worker") };
    assert_eq!(step(&flow, passing_verdict(&flow)), Err(Code::NotIndependent));
    assert!(step_as(&flow, &reviewer, passing_verdict(&flow)).is_ok());
    let reset = json!({ "feature_reset": { "feature": "a" } });
    assert_eq!(step_as(&flow, &reviewer, reset), Err(Code::Forbidden));
}

#[test]
fn a_pass_from_elsewhere_is_completed_in_the_unchanged_worktree() {
    let flow = in_review(&approved());
    let complete = json!({ "feature_complete": { "review": flow.pending_review().unwrap().id } });
    let remote = CallContext { digest: workspace_digest(None), ..caller("other") };
    let passed = step_as(&flow, &remote, passing_verdict(&flow)).unwrap();
    assert_eq!(passed.state_of("a"), Some(RunState::Active));
    let edited = CallContext { digest: Ok("edited".into()), ..caller("worker") };
    assert_eq!(step_as(&passed, &edited, complete.clone()), Err(Code::WorkspaceChanged));
    assert_eq!(step(&passed, complete).unwrap().state_of("a"), Some(RunState::Completed));
}

#[test]
fn a_reset_also_undoes_the_features_that_depend_on_it() {
    let done = complete_next_feature(&complete_next_feature(&approved()));
    assert_eq!(done.status(), FlowStatus::Completed);
    let reset = step(&done, json!({ "feature_reset": { "feature": "a" } })).unwrap();
    assert_eq!(reset.progress().completed, 0);
}

#[test]
fn a_stored_flow_that_skipped_a_step_is_inconsistent() {
    let mut flow = in_review(&approved());
    assert!(is_consistent(&flow));
    flow.runs[0].state = RunState::Completed;
    assert!(!is_consistent(&flow));
}
