//! The calls that doors make. Each is one transaction.

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, Confirmed, Correspondent, policy};
use rookery_bus::Mailbox;
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_masks::Masks;
use rookery_protocol::flow::calls::{
    ApprovalRequest, Change, ChangeRequest, FlowReport, MAX_DIFF_BYTES, Observation, StatusRequest,
    View,
};
use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Policy;
use rookery_protocol::{Code, text};

use crate::access::{self, Access};
use crate::machine::{self, Derived, Mutation, Situation};
use crate::store::Stored;
use crate::views::Viewing;
use crate::{FlowService, assignment, evidence, record};

pub async fn status(
    flows: &FlowService,
    caller: &Caller,
    request: &StatusRequest,
) -> Result<FlowReport> {
    let mut tx = flows.db.begin(caller.org).await?;
    let named = request.flow.as_deref();
    let workspace = request.workspace.as_ref();
    let mut viewing =
        Viewing::new(&policy::read(&mut tx).await?.policy, request.view.unwrap_or(View::Compact));
    (viewing.cursor, viewing.max_bytes) = (request.cursor.clone(), request.max_bytes);
    let idle = machine::blank(String::new());
    let Some(stored) = access::find(&mut tx, caller, named, workspace).await? else {
        return Ok(viewing.report(&idle)?);
    };
    let flow = stored.flow();
    let access = access::of(&mut tx, caller, &stored, flow.as_ref()).await?;
    let Some(flow) = flow else {
        stored.set_aside(tx).await?;
        viewing.warning = Some(stored.unreadable().detail);
        return Ok(named.map_or_else(|| viewing.report(&idle), |_| Err(stored.unreadable()))?);
    };
    if named.is_none() && !stored.is_open {
        return Ok(viewing.report(&idle)?);
    }
    if let Some(workspace) = access::at_home(caller, &stored, workspace) {
        (viewing.digest, viewing.warning) = (workspace.digest.clone(), workspace.failure.clone());
    }
    if access == Access::Guest && !stored.is_visible {
        viewing.view = View::Reviewer;
    }
    if viewing.view == View::Reviewer {
        let is_asked_for =
            |id: &str| named.is_none_or(|named| [id, &flow.id].contains(&named.trim()));
        flow.pending_review().filter(|it| is_asked_for(&it.id)).ok_or_else(|| {
            Code::WrongStep
                .because("no such review is pending", "there is nothing for a reviewer to do")
        })?;
        viewing.diff = match access {
            Access::Viewer => {
                Some("[shown only to the flow's owner, and to whom they sent the review]".into())
            }
            _ => stored.diff(&mut tx).await?,
        };
    }
    flows.reads.note(caller, Action::ReadFlow, &[stored.record_id]);
    Ok(viewing.report(&flow)?)
}

pub async fn change(
    flows: &FlowService,
    from: &Correspondent,
    request: ChangeRequest,
) -> Result<FlowReport> {
    let named = match &request.change {
        Change::FeatureComplete { review: id, .. } | Change::SessionClose { flow: id, .. } => {
            Some(id.clone())
        }
        _ => None,
    };
    carry_out(flows, from, named.as_deref(), request, false).await
}

pub async fn approve(
    flows: &FlowService,
    Confirmed(person): Confirmed,
    id: &str,
    request: ApprovalRequest,
) -> Result<FlowReport> {
    let ApprovalRequest { operation_id, expected_revision, .. } = request;
    let change = Change::PlanApprove {};
    let request = ChangeRequest::without_workspace(operation_id, expected_revision, change);
    carry_out(flows, &person.correspondent()?, Some(id), request, true).await
}

async fn carry_out(
    flows: &FlowService,
    from: &Correspondent,
    named: Option<&str>,
    mut request: ChangeRequest,
    is_person: bool,
) -> Result<FlowReport> {
    let caller = &from.caller;
    let mut tx = flows.db.begin(from.caller.org).await?;
    let policy = policy::hold(&mut tx).await?.policy;
    tidy(&mut tx, &policy, &mut request).await?;
    let ChangeRequest { operation_id, expected_revision, change, workspace, diff, is_reviewer } =
        request;
    let mutation = Mutation { operation_id, expected_revision, change };
    let mailbox = Mailbox::of(&mut tx, from).await?;

    let found = access::find(&mut tx, caller, named, workspace.as_ref()).await?;
    // A closed flow answers only to its id, and to a retry.
    let is_meant = |it: &Stored| {
        it.is_open || named.is_some() || it.flow().is_some_and(|flow| mutation.is_replay_in(&flow))
    };
    let (stored, flow) = match found.filter(is_meant) {
        Some(stored) => {
            let flow = stored.flow();
            let access = access::of(&mut tx, caller, &stored, flow.as_ref()).await?;
            let Some(flow) = flow else {
                return stored.set_aside(tx).await.and(Err(stored.unreadable().into()));
            };
            permit(access, &mutation.change, is_person && caller.is_admin())?;
            (stored, flow)
        }
        None => {
            let workspace = workspace.as_ref().ok_or_else(access::outside_worktree)?;
            let stored = Stored::create(&mut tx, caller.any_device()?, workspace).await?;
            let flow = machine::blank(stored.short_id.clone());
            (stored, flow)
        }
    };
    let at_home = access::at_home(caller, &stored, workspace.as_ref());
    let situation = Situation {
        by: access::worker(&mut tx, caller, mailbox.session).await?,
        is_person,
        is_reviewer: is_reviewer && mailbox.is_subagent,
        approver: policy.plan_approver,
        digest: access::digest(at_home),
        folder: at_home.map(|it| it.folder.clone()).unwrap_or_default(),
        head: at_home.and_then(|it| it.head.clone()),
    };
    let view = if matches!(mutation.change, Change::RunStart { .. }) {
        View::Execution
    } else {
        View::Compact
    };
    let mut viewing =
        Viewing { digest: situation.digest.clone().ok(), ..Viewing::new(&policy, view) };
    let Some(mut changed) = machine::apply(&flow, &mutation, &situation)? else {
        return Ok(Viewing { is_replay: true, ..viewing }.report(&flow)?);
    };

    match &mutation.change {
        Change::ReviewStart { reviewer: Some(reviewer), .. } => {
            viewing.warning =
                assignment::send(&mut tx, from, &mailbox, reviewer, &mut changed).await?;
        }
        Change::PlanApprove {} => {
            Action::ApprovePlan.by(caller).on(&[stored.record_id]).write(&mut tx).await?
        }
        Change::SessionClose { kind, .. } => {
            record::archive(&mut tx, &stored, &changed).await?;
            Action::CloseFlow
                .by(caller)
                .about(kind.as_str())
                .on(&[stored.record_id])
                .write(&mut tx)
                .await?;
        }
        _ => {}
    }
    let is_new_review = matches!(mutation.change, Change::ReviewStart { .. });
    stored.save(&mut tx, &changed, diff.as_deref().filter(|_| is_new_review)).await?;
    if stored.link(&mut tx, &policy, mailbox.session).await?.visibility == Visibility::Hidden {
        let hint = "`rookery policy explain .` names the rule";
        return Err(Code::Withheld
            .because("a rule keeps this worktree from the server, so Flow cannot work in it", hint)
            .into());
    }
    tx.commit().await?;
    if matches!(mutation.change, Change::FeatureComplete { verdict: Some(_), .. }) {
        assignment::answer(&flows.bus, from, &changed).await;
    }
    Ok(viewing.report(&changed)?)
}

fn permit(access: Access, change: &Change, is_admin: bool) -> Result<()> {
    let needed = match change {
        Change::FeatureComplete { verdict: Some(_), .. } => Access::Guest,
        Change::PlanApprove {} if is_admin => Access::Viewer,
        _ => Access::Owner,
    };
    let hint = "leave it to its owner, who can send a review with `flow_review_start`";
    (access >= needed)
        .then_some(())
        .ok_or_else(|| Code::Forbidden.because("that flow is someone else's", hint).into())
}

/// Trims and masks every text.
async fn tidy(tx: &mut TenantTx, policy: &Policy, request: &mut ChangeRequest) -> Result<()> {
    if request.diff.as_ref().is_some_and(|it| it.len() > 2 * MAX_DIFF_BYTES) {
        return Err(Code::TooLarge
            .because("the diff is too long", format!("cut it to {MAX_DIFF_BYTES} bytes"))
            .into());
    }
    let masks = Masks::of(tx, policy).await?;
    request.change = text::rewrite_all(&request.change, &|text| {
        *text = text.trim().into();
        masks.apply_to_text(text);
    })?;
    request.diff.iter_mut().for_each(|diff| _ = masks.apply_to_text(diff));
    request.workspace.iter_mut().for_each(|it| masks.apply_to_place(&mut it.place));
    Ok(())
}

pub async fn observe(flows: &FlowService, from: &Correspondent, seen: &Observation) -> Result<()> {
    let caller = &from.caller;
    let mut tx = flows.db.begin(from.caller.org).await?;
    let stored = Stored::named(&mut tx, caller.viewer.group, &seen.validation).await?;
    let stored = stored
        .filter(|it| Some(it.device_id) == from.device)
        .ok_or_else(|| access::missing(&seen.validation))?;
    let Some(mut flow) = stored.flow() else { return Ok(()) };
    let Some(armed) = flow.armed().filter(|it| it.id == seen.validation) else { return Ok(()) };
    let archived = evidence::find(&mut tx, armed).await?;
    if !((archived.is_some() || seen.is_last_try) && machine::observe(&mut flow, seen, archived)) {
        let hint = "call again shortly, as nothing is lost; `rookery status` shows what holds the upload up";
        return Err(Code::Conflict
            .because("the validation's output has not reached the archive yet", hint)
            .into());
    }
    stored.save(&mut tx, &flow, None).await?;
    tx.commit().await
}
