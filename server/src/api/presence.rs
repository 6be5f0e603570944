//! The route by which devices say which sessions run.

use axum::extract::State;
use axum::http::StatusCode;
use rookery_protocol::presence::PresenceReports;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Body;
use crate::app::App;
use crate::error::Result;
use crate::identity::Device;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(report_presence))
}

/// Say that sessions on the calling device are busy, idle or ended. It registers new ones.
#[utoipa::path(post, path = "/v1/presence", tag = "sync", request_body = PresenceReports,
    responses((status = 204, description = "Recorded")))]
async fn report_presence(
    State(app): State<App>,
    device: Device,
    Body(sightings): Body<PresenceReports>,
) -> Result<StatusCode> {
    crate::presence::report(&app.db, device, sightings).await.map(|()| StatusCode::NO_CONTENT)
}
