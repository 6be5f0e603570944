//! Carrying a session to another machine or another agent.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use rookery_protocol::resume::{FilesRequest, Handoff, HandoffRequest, SessionFiles};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Body;
use super::query::respond;
use crate::app::App;
use crate::error::Result;
use crate::retrieval::{self, Asker};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(session_files)).routes(routes!(handoff))
}

/// List the files of a session and its subagents, one copy of each.
#[utoipa::path(post, path = "/v1/query/files", tag = "query", request_body = FilesRequest,
    responses((status = 200, description = "The files", body = SessionFiles)))]
async fn session_files(
    State(app): State<App>,
    asker: Asker,
    Body(request): Body<FilesRequest>,
) -> Result<Json<SessionFiles>> {
    retrieval::files::files(&app, &asker, &request).await.map(Json)
}

/// Get a brief from which another agent can take a session over.
#[utoipa::path(post, path = "/v1/query/handoff", tag = "query", request_body = HandoffRequest,
    responses((status = 200, description = "The brief", content((Handoff = "application/json"), (String = "text/plain")))))]
async fn handoff(
    State(app): State<App>,
    asker: Asker,
    headers: HeaderMap,
    Body(request): Body<HandoffRequest>,
) -> Result<Response> {
    let brief = retrieval::handoff::handoff(&app, &asker, &request).await?;
    respond(brief, &asker, &headers, request.max_bytes)
}
