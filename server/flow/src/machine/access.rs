//! What each caller may see of a flow and do to it.

use rookery_protocol::flow::Flow;
use rookery_protocol::flow::calls::{Change, View, Workspace};
use rookery_protocol::{Code, Problem, text};

use super::FlowQueries;

/// What a caller is to a flow. Each level may do all that the levels before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Someone who may read the flow's session.
    Viewer,
    /// Another person, to whom the latest review was sent.
    Guest,
    Owner,
}

impl Access {
    /// The access of a caller who is not the owner. With none, the flow must seem not to exist.
    pub fn of_other(was_sent_review: bool, is_visible: bool, has_read_scope: bool) -> Option<Self> {
        if was_sent_review {
            Some(Self::Guest)
        } else {
            (is_visible && has_read_scope).then_some(Self::Viewer)
        }
    }

    pub fn permit(self, change: &Change, is_admin_in_person: bool) -> Result<(), Problem> {
        let needed = match change {
            Change::FeatureComplete { verdict: Some(_), .. } => Self::Guest,
            Change::PlanApprove {} if is_admin_in_person => Self::Viewer,
            _ => Self::Owner,
        };
        if self >= needed {
            return Ok(());
        }
        let hint = "leave it to its owner, who can send a review with `flow_review_start`";
        Err(Code::Forbidden.because("that flow is someone else's", hint))
    }

    /// A guest who may not otherwise see the flow gets only the review that was sent to them.
    pub fn allowed_view(self, asked: View, is_visible: bool) -> View {
        if self == Self::Guest && !is_visible { View::Reviewer } else { asked }
    }

    pub fn may_read_diff(self) -> bool {
        self >= Self::Guest
    }
}

/// The reviewer's view needs a pending review. `named` may be the id of that review or of its flow.
pub fn require_pending_review(flow: &Flow, named: Option<&str>) -> Result<(), Problem> {
    let is_asked_for = |id: &str| named.is_none_or(|named| [id, &flow.id].contains(&named.trim()));
    if flow.pending_review().is_some_and(|review| is_asked_for(&review.id)) {
        return Ok(());
    }
    let hint = "there is nothing for a reviewer to do";
    Err(Code::WrongStep.because("no such review is pending", hint))
}

/// The digest of the flow's own workspace, or the refusal for a step that needs one.
pub fn workspace_digest(own_workspace: Option<&Workspace>) -> Result<String, Problem> {
    let Workspace { digest, failure, .. } = own_workspace.ok_or_else(outside_worktree)?;
    let why = failure.as_deref().unwrap_or("none was given");
    digest.clone().ok_or_else(|| {
        Code::BadRequest
            .because(format!("the workspace has no digest: {why}"), "mend that, and call again")
    })
}

/// A flow that policy hides counts as absent. While it is open, it also blocks its worktree.
pub fn require_worktree_usable(is_hidden: bool, is_open: bool) -> Result<(), Problem> {
    if !(is_hidden && is_open) {
        return Ok(());
    }
    Err(Code::Withheld.because(
        "policy hides this worktree's open flow, because of a folder that one of its sessions worked in",
        "ask an admin to change the rule or to purge what it hides; or use another worktree",
    ))
}

pub fn not_found(id: &str) -> Problem {
    Code::NotFound.because(
        format!("there is no flow `{}`", text::one_line(id, 80)),
        "list them with `rookery flow list`",
    )
}

pub fn outside_worktree() -> Problem {
    Code::WrongStep.because("this call was not made in the flow's git worktree", "make it there")
}
