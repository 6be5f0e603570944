//! Routes for an admin's login.

use axum::Json;
use axum::extract::State;
use rookery_protocol::admin::{
    AuditPage, AuditRequest, Invite, InviteRequest, QuarantineList, ReleaseRequest, Released,
};
use serde::Deserialize;

use super::extract::{Body, Params};
use crate::app::App;
use crate::error::Result;
use crate::identity::{Admin, enrollment};
use crate::queue::quarantine as held;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    #[param(minimum = 1, maximum = 500)]
    limit: Option<u32>,
    cursor: Option<String>,
}

/// Invite a person, or someone's next device.
#[utoipa::path(post, path = "/v1/admin/invites", tag = "admin", request_body = InviteRequest,
    responses((status = 200, description = "The token", body = Invite)))]
pub async fn invite(
    State(app): State<App>,
    admin: Admin,
    Body(request): Body<InviteRequest>,
) -> Result<Json<Invite>> {
    enrollment::invite(&app, &admin, &request).await.map(Json)
}

/// List the sources whose parsing failed too often.
#[utoipa::path(get, path = "/v1/admin/quarantine", tag = "admin", params(Page),
    responses((status = 200, description = "One page", body = QuarantineList)))]
pub async fn quarantine(
    State(app): State<App>,
    admin: Admin,
    Params(page): Params<Page>,
) -> Result<Json<QuarantineList>> {
    held::list(&app.db, &admin, page.limit, page.cursor.as_deref()).await.map(Json)
}

/// Let quarantined sources be parsed again.
#[utoipa::path(post, path = "/v1/admin/quarantine/release", tag = "admin", request_body = ReleaseRequest,
    responses((status = 200, description = "How many", body = Released)))]
pub async fn release(
    State(app): State<App>,
    admin: Admin,
    Body(request): Body<ReleaseRequest>,
) -> Result<Json<Released>> {
    held::release(&app.db, &admin, &request).await.map(Json)
}

/// List who did or read what, newest first.
#[utoipa::path(post, path = "/v1/admin/audit", tag = "admin", request_body = AuditRequest,
    responses((status = 200, description = "Done", body = AuditPage)))]
pub async fn audit_log(
    State(app): State<App>,
    admin: Admin,
    Body(request): Body<AuditRequest>,
) -> Result<Json<AuditPage>> {
    crate::audit::list(&app.db, &app.reads, &admin, &request).await.map(Json)
}
