//! The routes for reviewing who has access after a restore.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::Admin;
use rookery_backup::access::review::{self, AccessReview};
use rookery_common::error::Result;
use rookery_db::Db;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(show)).routes(routes!(open))
}

/// Say who has access, and whether the organization is closed after a restore.
#[utoipa::path(get, path = "/v1/admin/access", tag = "admin", operation_id = "show_access",
    responses((status = 200, description = "What to review", body = AccessReview)))]
async fn show(State(db): State<Db>, Admin(admin): Admin) -> Result<Json<AccessReview>> {
    review::show(&db, admin.org).await.map(Json)
}

/// Open an organization that is closed after a restore. Only the admin whom the operator named may.
#[utoipa::path(post, path = "/v1/admin/access/open", tag = "admin", operation_id = "open_access",
    responses((status = 204, description = "It is open")))]
async fn open(State(db): State<Db>, admin: Admin) -> Result<StatusCode> {
    review::open(&db, admin.0.org, Some(&admin)).await.map(|()| StatusCode::NO_CONTENT)
}
