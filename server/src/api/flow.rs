//! Routes for planned work.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::{BusCaller, Caller, Person, QueryCaller, passwords};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_flow::{FlowService, calls, list};
use rookery_protocol::flow::calls::{
    ApprovalRequest, ChangeRequest, FlowReport, Flows, FlowsRequest, Observation, StatusRequest,
};
use rookery_protocol::identity::Scope;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_flows))
        .routes(routes!(flow_status))
        .routes(routes!(change_flow))
        .routes(routes!(observe_validation))
        .routes(routes!(approve_plan))
}

/// List flows, newest first.
#[utoipa::path(post, path = "/v1/flows/list", tag = "flow", request_body = FlowsRequest,
    responses((status = 200, description = "Done", body = Flows)))]
async fn list_flows(
    State(flows): State<FlowService>,
    asker: QueryCaller,
    Body(request): Body<FlowsRequest>,
) -> Result<Json<Flows>> {
    list::list(&flows, &asker.caller, &request).await.map(Json)
}

/// Show a flow, or a worktree's open one, in one of four views.
#[utoipa::path(post, path = "/v1/flows/status", tag = "flow", request_body = StatusRequest,
    responses((status = 200, description = "Done", body = FlowReport)))]
async fn flow_status(
    State(flows): State<FlowService>,
    caller: Caller,
    Body(request): Body<StatusRequest>,
) -> Result<Json<FlowReport>> {
    caller.require(Scope::Bus).or_else(|_| caller.require(Scope::Read))?;
    calls::status(&flows, &caller, &request).await.map(Json)
}

/// Take one step in a flow.
#[utoipa::path(post, path = "/v1/flows/change", tag = "flow", request_body = ChangeRequest,
    responses((status = 200, description = "Done", body = FlowReport)))]
async fn change_flow(
    State(flows): State<FlowService>,
    from: BusCaller,
    Body(request): Body<ChangeRequest>,
) -> Result<Json<FlowReport>> {
    calls::change(&flows, &from, request).await.map(Json)
}

/// Report what hooks saw of an armed command. The server checks it against the archive.
#[utoipa::path(post, path = "/v1/flows/observe", tag = "flow", request_body = Observation,
    responses((status = 204, description = "Done")))]
async fn observe_validation(
    State(flows): State<FlowService>,
    from: BusCaller,
    Body(seen): Body<Observation>,
) -> Result<StatusCode> {
    calls::observe(&flows, &from, &seen).await.map(|()| StatusCode::NO_CONTENT)
}

/// Approve a plan in person.
#[utoipa::path(post, path = "/v1/flows/{flow}/approval", tag = "flow", params(("flow" = String, Path)), request_body = ApprovalRequest,
    responses((status = 200, description = "Done", body = FlowReport)))]
async fn approve_plan(
    State(flows): State<FlowService>,
    State(db): State<Db>,
    person: Person,
    Segment(flow): Segment,
    Body(mut request): Body<ApprovalRequest>,
) -> Result<Json<FlowReport>> {
    let person = passwords::confirm(&db, &person, request.password.take()).await?;
    calls::approve(&flows, person, &flow, request).await.map(Json)
}
