//! Routes for an admin's login.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::audit::Reads;
use rookery_accounts::{Accounts, Admin, audit, invites};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_operations::quarantine;
use rookery_protocol::admin::{
    AuditPage, AuditRequest, BatchInviteRequest, Invite, InviteRequest, InvitedList, Invites,
    QuarantineList, ReleaseRequest, Released,
};
use serde::Deserialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Params, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(audit_log))
        .routes(routes!(invite, list_invites))
        .routes(routes!(invite_all))
        .routes(routes!(withdraw_invite))
        .routes(routes!(list_quarantine))
        .routes(routes!(release_quarantine))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    #[param(minimum = 1, maximum = 500)]
    limit: Option<u32>,
    cursor: Option<String>,
}

/// Invite a person, or someone's next device. It replaces an earlier invite to that address.
#[utoipa::path(post, path = "/v1/admin/invites", tag = "admin", request_body = InviteRequest,
    responses((status = 200, description = "The token", body = Invite)))]
async fn invite(
    State(accounts): State<Accounts>,
    admin: Admin,
    Body(request): Body<InviteRequest>,
) -> Result<Json<Invite>> {
    invites::invite(&accounts, &admin, &request).await.map(Json)
}

/// Invite several people.
#[utoipa::path(post, path = "/v1/admin/invites/batch", tag = "admin", request_body = BatchInviteRequest,
    responses((status = 200, description = "A token for each", body = Invites)))]
async fn invite_all(
    State(accounts): State<Accounts>,
    admin: Admin,
    Body(request): Body<BatchInviteRequest>,
) -> Result<Json<Invites>> {
    invites::invite_all(&accounts, &admin, &request).await.map(Json)
}

/// List who was invited and has not enrolled.
#[utoipa::path(get, path = "/v1/admin/invites", tag = "admin",
    responses((status = 200, description = "All of them", body = InvitedList)))]
async fn list_invites(State(db): State<Db>, admin: Admin) -> Result<Json<InvitedList>> {
    invites::unused(&db, &admin).await.map(Json)
}

/// Withdraw every unused token for an address.
#[utoipa::path(delete, path = "/v1/admin/users/{email}/invites", tag = "admin", params(("email" = String, Path)),
    responses((status = 204, description = "Withdrawn")))]
async fn withdraw_invite(
    State(db): State<Db>,
    admin: Admin,
    Segment(email): Segment,
) -> Result<StatusCode> {
    invites::withdraw(&db, &admin, &email).await.map(|()| StatusCode::NO_CONTENT)
}

/// List the sources whose parsing failed too often.
#[utoipa::path(get, path = "/v1/admin/quarantine", tag = "admin", params(Page),
    responses((status = 200, description = "One page", body = QuarantineList)))]
async fn list_quarantine(
    State(db): State<Db>,
    admin: Admin,
    Params(page): Params<Page>,
) -> Result<Json<QuarantineList>> {
    quarantine::list(&db, &admin, page.limit, page.cursor.as_deref()).await.map(Json)
}

/// Let quarantined sources be parsed again.
#[utoipa::path(post, path = "/v1/admin/quarantine/release", tag = "admin", request_body = ReleaseRequest,
    responses((status = 200, description = "How many", body = Released)))]
async fn release_quarantine(
    State(db): State<Db>,
    admin: Admin,
    Body(request): Body<ReleaseRequest>,
) -> Result<Json<Released>> {
    quarantine::release(&db, &admin, &request).await.map(Json)
}

/// List who did or read what, newest first.
#[utoipa::path(post, path = "/v1/admin/audit", tag = "admin", request_body = AuditRequest,
    responses((status = 200, description = "Done", body = AuditPage)))]
async fn audit_log(
    State(db): State<Db>,
    State(reads): State<Arc<Reads>>,
    admin: Admin,
    Body(request): Body<AuditRequest>,
) -> Result<Json<AuditPage>> {
    audit::list(&db, &reads, &admin, &request).await.map(Json)
}
