//! The route by which devices say which sessions run.

use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::Device;
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_operations::presence;
use rookery_protocol::presence::PresenceReports;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(report_presence))
}

/// Say that sessions on the calling device are busy, idle or ended. It registers new ones.
#[utoipa::path(post, path = "/v1/presence", tag = "sync", request_body = PresenceReports,
    responses((status = 204, description = "Recorded")))]
async fn report_presence(
    State(db): State<Db>,
    device: Device,
    Body(reports): Body<PresenceReports>,
) -> Result<StatusCode> {
    presence::report(&db, device, reports).await.map(|()| StatusCode::NO_CONTENT)
}
