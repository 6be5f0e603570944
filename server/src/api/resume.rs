//! The routes for exporting a session, resuming it on another machine, or handing it to another agent.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use rookery_accounts::QueryCaller;
use rookery_common::error::Result;
use rookery_protocol::export::{DetailsRequest, SessionDetails};
use rookery_protocol::resume::{FilesRequest, Handoff, HandoffRequest, SessionFiles};
use rookery_read::{Transcripts, details, files, handoff};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accept::Accept;
use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(session_files))
        .routes(routes!(session_details))
        .routes(routes!(handoff))
}

/// List the files of a session and its subagents, one copy of each.
#[utoipa::path(post, path = "/v1/query/files", tag = "query", request_body = FilesRequest,
    responses((status = 200, description = "The files", body = SessionFiles)))]
async fn session_files(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    Body(request): Body<FilesRequest>,
) -> Result<Json<SessionFiles>> {
    files::files(&transcripts, &asker, &request).await.map(Json)
}

/// List a session's folders and model replies, as a JSON export has them.
#[utoipa::path(post, path = "/v1/query/details", tag = "query", request_body = DetailsRequest,
    responses((status = 200, description = "One page", body = SessionDetails)))]
async fn session_details(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    Body(request): Body<DetailsRequest>,
) -> Result<Json<SessionDetails>> {
    details::details(&transcripts, &asker, &request).await.map(Json)
}

/// Get a brief from which another agent can take a session over.
#[utoipa::path(post, path = "/v1/query/handoff", tag = "query", request_body = HandoffRequest,
    responses((status = 200, description = "The brief", content((Handoff = "application/json"), (String = "text/plain")))))]
async fn handoff(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<HandoffRequest>,
) -> Result<Response> {
    let brief = handoff::handoff(&transcripts, &asker, &request).await?;
    accept.respond(brief, request.max_bytes)
}
