//! Questions. They are POSTs so that what people search for stays out of URLs and proxies' logs.
//!
//! With `Accept: text/plain` the answer is the text that the CLI prints.

use axum::Json;
use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use rookery_accounts::QueryCaller;
use rookery_common::error::Result;
use rookery_protocol::answer::{Coverage, Hits, Reading, SessionList, SourceReports};
use rookery_protocol::query::{
    DiagnosticsRequest, GrepRequest, RawRequest, ReadRequest, SearchRequest, SessionsRequest,
};
use rookery_read::{Transcripts, diagnostics, raw, read, sessions};
use rookery_search::semantic::coverage;
use rookery_search::{Searcher, find};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accept::Accept;
use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(grep))
        .routes(routes!(search))
        .routes(routes!(semantic_coverage))
        .routes(routes!(sessions))
        .routes(routes!(read))
        .routes(routes!(raw))
        .routes(routes!(diagnostics))
}

/// Find lines that match a regex, newest first.
#[utoipa::path(post, path = "/v1/query/grep", tag = "query", request_body = GrepRequest,
    responses((status = 200, description = "One page", content((Hits = "application/json"), (String = "text/plain")))))]
async fn grep(
    State(searcher): State<Searcher>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<GrepRequest>,
) -> Result<Response> {
    let answer = find::grep(&searcher, &asker, &request).await?;
    accept.respond(answer, request.max_bytes)
}

/// Find the messages that best answer some words.
#[utoipa::path(post, path = "/v1/query/search", tag = "query", request_body = SearchRequest,
    responses((status = 200, description = "One page", content((Hits = "application/json"), (String = "text/plain")))))]
async fn search(
    State(searcher): State<Searcher>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<SearchRequest>,
) -> Result<Response> {
    let answer = find::search(&searcher, &asker, &request).await?;
    accept.respond(answer, request.text_bytes())
}

/// How much of what the caller may see is embedded for semantic search.
#[utoipa::path(get, path = "/v1/semantic", tag = "query",
    responses((status = 200, description = "The coverage", body = Coverage)))]
async fn semantic_coverage(
    State(searcher): State<Searcher>,
    asker: QueryCaller,
) -> Result<Json<Coverage>> {
    coverage::report(&searcher, &asker.caller).await.map(Json)
}

/// List sessions with their digests, newest activity first.
#[utoipa::path(post, path = "/v1/query/sessions", tag = "query", request_body = SessionsRequest,
    responses((status = 200, description = "One page", content((SessionList = "application/json"), (String = "text/plain")))))]
async fn sessions(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<SessionsRequest>,
) -> Result<Response> {
    let answer = sessions::list(&transcripts, &asker, &request).await?;
    accept.respond(answer, request.max_bytes)
}

/// Read a message with its neighbours, a session in order, or its outline.
#[utoipa::path(post, path = "/v1/query/read", tag = "query", request_body = ReadRequest,
    responses((status = 200, description = "One page", content((Reading = "application/json"), (String = "text/plain")))))]
async fn read(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<ReadRequest>,
) -> Result<Response> {
    let answer = read::read(&transcripts, &asker, &request).await?;
    accept.respond(answer, request.max_bytes)
}

/// List the sources that hold records which parsing could not use.
#[utoipa::path(post, path = "/v1/query/diagnostics", tag = "query", request_body = DiagnosticsRequest,
    responses((status = 200, description = "One page", content((SourceReports = "application/json"), (String = "text/plain")))))]
async fn diagnostics(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<DiagnosticsRequest>,
) -> Result<Response> {
    let answer = diagnostics::reports(&transcripts, &asker, &request).await?;
    accept.respond(answer, request.max_bytes)
}

/// Get the archived bytes of a session's file.
#[utoipa::path(post, path = "/v1/query/raw", tag = "query", request_body = RawRequest,
    responses((status = 200, description = "The bytes", body = Vec<u8>, content_type = "application/octet-stream")))]
async fn raw(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    Body(request): Body<RawRequest>,
) -> Result<Response> {
    let (length, bytes) = raw::raw(transcripts, &asker, &request).await?;
    let headers =
        [(CONTENT_TYPE, "application/octet-stream".into()), (CONTENT_LENGTH, length.to_string())];
    Ok((headers, axum::body::Body::from_stream(bytes)).into_response())
}
