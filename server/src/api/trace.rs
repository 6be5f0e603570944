//! From code back to sessions. The caller reads git, and sends a description.

use axum::extract::State;
use axum::response::Response;
use rookery_accounts::QueryCaller;
use rookery_common::error::Result;
use rookery_protocol::trace::{BlameRequest, Blamed, TraceRequest, Traced};
use rookery_trace::{Tracer, blame, sessions};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accept::Accept;
use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(trace)).routes(routes!(blame))
}

/// Find the sessions behind commits, a pull request or a path.
#[utoipa::path(post, path = "/v1/query/trace", tag = "query", request_body = TraceRequest,
    responses((status = 200, description = "One page", content((Traced = "application/json"), (String = "text/plain")))))]
async fn trace(
    State(tracer): State<Tracer>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<TraceRequest>,
) -> Result<Response> {
    let max_bytes = request.max_bytes;
    let answer = sessions::trace(&tracer, &asker, request).await?;
    accept.respond(answer, max_bytes)
}

/// Find the edit and the prompt behind each line of a file.
#[utoipa::path(post, path = "/v1/query/blame", tag = "query", request_body = BlameRequest,
    responses((status = 200, description = "One page", content((Blamed = "application/json"), (String = "text/plain")))))]
async fn blame(
    State(tracer): State<Tracer>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<BlameRequest>,
) -> Result<Response> {
    let max_bytes = request.max_bytes;
    let answer = blame::blame(&tracer, &asker, request).await?;
    accept.respond(answer, max_bytes)
}
