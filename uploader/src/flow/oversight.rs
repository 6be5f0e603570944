//! What people do with flows: look at them, approve their plans, and abandon them.

use rookery_protocol::flow::Ending;
use rookery_protocol::flow::calls::{
    ApprovalRequest, Change, ChangeRequest, FlowReport, FlowsRequest, StatusRequest, View,
};
use rookery_protocol::{Code, ServerScope};
use serde_json::Value;
use uuid::Uuid;

use super::call::FlowCall;
use super::call_context::CallContext;
use crate::account::{self, PasswordSource};
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::gate::{self, RuleEvaluator};
use crate::http::{Client, segment};
use crate::{query, terminal};

/// A limit on a report's size that is high enough never to cut it.
const MAX_REPORT_BYTES: Option<u32> = Some(10_000_000);

/// The open flow of the current worktree.
pub fn status(view: Option<View>) -> Result<FlowReport> {
    let request = StatusRequest { view, max_bytes: MAX_REPORT_BYTES, ..StatusRequest::default() };
    FlowCall::begin(None, CallContext::here()?)?.status(request)
}

/// The named flow, or else the current worktree's.
pub fn detail(flow: Option<String>, scope: ServerScope) -> Result<FlowReport> {
    let view = Some(View::Detail);
    if flow.is_none() {
        return status(view);
    }
    let request =
        StatusRequest { flow, view, max_bytes: MAX_REPORT_BYTES, ..StatusRequest::default() };
    client(scope)?.post("/v1/flows/status", &request)
}

pub fn list(request: &FlowsRequest, scope: ServerScope) -> Result<Value> {
    query::client(scope)?.post("/v1/flows/list", request)
}

/// Shows the plan at a terminal, and approves it at that revision unless another is given.
pub fn approve(
    flow: Option<String>,
    revision: Option<u32>,
    source: PasswordSource,
    scope: ServerScope,
) -> Result<FlowReport> {
    let shown = detail(flow, scope)?;
    let id = shown.id.as_ref().ok_or_else(|| {
        let hint = "`rookery flow list --open` lists the others";
        Code::NotFound.because("this worktree has no open flow", hint)
    })?;
    if terminal::is_interactive() {
        terminal::note(&shown.text);
    }
    let client = client(scope)?;
    let request = ApprovalRequest {
        operation_id: Uuid::new_v4().to_string(),
        expected_revision: revision.unwrap_or(shown.revision),
        password: Some(source.read(&client)?),
    };
    client.post(&format!("/v1/flows/{}/approval", segment(id)), &request)
}

pub fn abandon(flow: String, summary: &str, scope: ServerScope) -> Result<FlowReport> {
    account::person_client()?;
    let revision = detail(Some(flow.clone()), scope)?.revision;
    let summary =
        gate::message_redactor(RuleEvaluator::from_saved_policy()?, false)?.redact_text(summary);
    let change = Change::SessionClose { flow, kind: Ending::Abandoned, summary };
    let request = ChangeRequest::without_workspace(Uuid::new_v4().to_string(), revision, change);
    client(scope)?.post("/v1/flows/change", &request)
}

fn client(scope: ServerScope) -> Result<Client> {
    Enrollment::load_in(scope)?.client()
}
