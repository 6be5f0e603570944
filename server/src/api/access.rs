//! The routes for reviewing who has access after a restore.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use rookery_accounts::{Accounts, Admin, authenticate, cookie};
use rookery_archive::Objects;
use rookery_backup::access::record;
use rookery_backup::access::review::{self, AccessReview, ClosedOrgs};
use rookery_common::error::{Error, Result};
use rookery_db::Db;
use rookery_protocol::Code;
use tokio::time::timeout;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::bearer;
use crate::console::{self, Failure};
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

