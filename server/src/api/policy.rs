//! The policy, and sessions' audiences.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header::{ETAG, IF_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use rookery_accounts::policy::Watcher;
use rookery_accounts::{Admin, Caller, Device, Person, policy};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_operations::change_policy;
use rookery_protocol::policy::{Audience, CurrentPolicy, DryRun, Policy};
use rookery_protocol::sharing::{PrivateSessions, ShareRequest, Shared};
use rookery_protocol::sync::Restricted;
use rookery_sessions::visibility::{owner_choice, sharing};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Params, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(device_policy))
        .routes(routes!(get_policy, put_policy))
        .routes(routes!(try_policy))
        .routes(routes!(choose_audience))
        .routes(routes!(private_sessions, share_repo))
        .routes(routes!(report_withheld))
}

const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct KnownVersion {
    /// Wait up to 30 s for the version to differ from this.
    after: Option<u64>,
}

fn tagged(CurrentPolicy { version, policy }: CurrentPolicy) -> Response {
    ([(ETAG, format!("\"{version}\""))], Json(policy)).into_response()
}

/// Get the policy as a device needs it.
#[utoipa::path(get, path = "/v1/policy", tag = "policy", params(KnownVersion),
    responses((status = 200, description = "The policy and its version", body = CurrentPolicy)))]
async fn device_policy(
    State(watcher): State<Watcher>,
    caller: Caller,
    Params(known): Params<KnownVersion>,
) -> Result<Json<CurrentPolicy>> {
    policy::wait_for_change(&watcher, caller.org, known.after, MAX_WAIT).await.map(Json)
}

/// Get the policy, with its version as the ETag.
#[utoipa::path(get, path = "/v1/admin/policy", tag = "policy",
    responses((status = 200, description = "The policy", body = Policy)))]
async fn get_policy(State(db): State<Db>, Admin(admin): Admin) -> Result<Response> {
    policy::read(&mut db.begin(admin.org).await?).await.map(tagged)
}

/// Replace the policy. With `If-Match`, only if it is still at that version.
#[utoipa::path(put, path = "/v1/admin/policy", tag = "policy", request_body = Policy,
    responses((status = 200, description = "The new policy", body = Policy)))]
async fn put_policy(
    State(db): State<Db>,
    admin: Admin,
    headers: HeaderMap,
    Body(document): Body<Map<String, Value>>,
) -> Result<Response> {
    let expected = headers.get(IF_MATCH).map(|tag| tag.to_str().unwrap_or_default());
    change_policy::replace(&db, &admin, document, expected).await.map(tagged)
}

/// List what a policy would affect, and change nothing.
#[utoipa::path(post, path = "/v1/admin/policy/dry-run", tag = "policy", request_body = Policy,
    responses((status = 200, description = "What would change", body = DryRun)))]
async fn try_policy(
    State(db): State<Db>,
    admin: Admin,
    Body(document): Body<Map<String, Value>>,
) -> Result<Json<DryRun>> {
    change_policy::dry_run(&db, &admin, document, None).await.map(Json)
}

/// Choose who sees a session of yours.
#[utoipa::path(put, path = "/v1/sessions/{session}/visibility", tag = "policy", params(("session" = String, Path)), request_body = Audience,
    responses((status = 200, description = "Done", body = Audience)))]
async fn choose_audience(
    State(db): State<Db>,
    person: Person,
    Segment(session): Segment,
    Body(request): Body<Audience>,
) -> Result<Json<Audience>> {
    owner_choice::choose(&db, &person, &session, request).await.map(Json)
}

/// Count your private sessions, by repository.
#[utoipa::path(get, path = "/v1/sharing", tag = "policy",
    responses((status = 200, description = "Your private sessions", body = PrivateSessions)))]
async fn private_sessions(State(db): State<Db>, person: Person) -> Result<Json<PrivateSessions>> {
    sharing::private_sessions(&db, &person).await.map(Json)
}

/// Share your private sessions of a repository, as far as the policy allows.
#[utoipa::path(post, path = "/v1/sharing", tag = "policy", request_body = ShareRequest,
    responses((status = 200, description = "What was shared", body = Shared)))]
async fn share_repo(
    State(db): State<Db>,
    person: Person,
    Body(request): Body<ShareRequest>,
) -> Result<Json<Shared>> {
    sharing::share(&db, &person, &request).await.map(Json)
}

/// Say that these sources of the calling device have come under a rule that keeps them back.
#[utoipa::path(post, path = "/v1/sync/withheld", tag = "sync", request_body = Restricted,
    responses((status = 204, description = "Done")))]
async fn report_withheld(
    State(db): State<Db>,
    device: Device,
    Body(request): Body<Restricted>,
) -> Result<StatusCode> {
    owner_choice::keep_private(&db, device, &request).await.map(|()| StatusCode::NO_CONTENT)
}
