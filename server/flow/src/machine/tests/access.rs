//! Who may see and change a flow.

use super::*;
use crate::machine::access::{Access, require_pending_review, require_worktree_usable};

#[test]
fn another_person_needs_the_review_or_the_right_to_read() {
    assert_eq!(Access::of_other(true, false, false), Some(Access::Guest));
    assert_eq!(Access::of_other(false, true, true), Some(Access::Viewer));
    assert_eq!(Access::of_other(false, true, false), None);
    assert_eq!(Access::of_other(false, false, true), None);
}

#[test]
fn others_may_only_give_a_verdict_or_approve_as_an_admin() {
    let permitted = |json: Value, is_admin_in_person| {
        let change = change(json);
        [Access::Viewer, Access::Guest, Access::Owner]
            .map(|access| access.permit(&change, is_admin_in_person).is_ok())
    };
    let verdict = json!({ "feature_complete": { "review": "r", "verdict": "passed" } });
    let completion = json!({ "feature_complete": { "review": "r" } });
    assert_eq!(permitted(verdict, false), [false, true, true]);
    assert_eq!(permitted(completion, false), [false, false, true]);
    assert_eq!(permitted(json!({ "plan_approve": {} }), false), [false, false, true]);
    assert_eq!(permitted(json!({ "plan_approve": {} }), true), [true, true, true]);
    assert_eq!(permitted(json!({ "run_start": {} }), true), [false, false, true]);
}

#[test]
fn a_guest_of_a_private_flow_sees_only_the_review_and_a_viewer_sees_no_diff() {
    assert_eq!(Access::Guest.allowed_view(View::Detail, false), View::Reviewer);
    assert_eq!(Access::Guest.allowed_view(View::Detail, true), View::Detail);
    assert!(Access::Guest.may_read_diff());
    assert!(!Access::Viewer.may_read_diff());
}

#[test]
fn the_reviewers_view_needs_the_pending_review() {
    let flow = in_review(&approved());
    let review = flow.pending_review().unwrap().id.as_str();
    for named in [None, Some("f"), Some(review)] {
        assert_eq!(require_pending_review(&flow, named), Ok(()));
    }
    assert!(require_pending_review(&flow, Some("f-r1")).is_err());
    assert!(require_pending_review(&approved(), None).is_err());
}

#[test]
fn a_hidden_flow_blocks_its_worktree_only_while_it_is_open() {
    assert_eq!(require_worktree_usable(true, true).unwrap_err().code, Code::Withheld);
    assert_eq!(require_worktree_usable(true, false), Ok(()));
    assert_eq!(require_worktree_usable(false, true), Ok(()));
}
