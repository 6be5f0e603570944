//! Routes for agents' messages. With `Accept: text/plain` the answer is the text that the CLI prints.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use rookery_accounts::BusCaller;
use rookery_bus::{Bus, control, delivery, inbox, log, peers, poll, send};
use rookery_common::error::Result;
use rookery_operations::presence;
use rookery_protocol::admin::Named;
use rookery_protocol::bus::delivery::{Confirmation, LeaseRequest, Leased, Poll, Polled, Wake};
use rookery_protocol::bus::{
    Changed, Inbox, InboxRequest, Log, LogRequest, Peers, SendReceipt, SendRequest, Thread,
};
use rookery_protocol::query::SessionsRequest;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accept::Accept;
use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(peers))
        .routes(routes!(name_session))
        .routes(routes!(send))
        .routes(routes!(inbox))
        .routes(routes!(message_log))
        .routes(routes!(cancel))
        .routes(routes!(poll))
        .routes(routes!(lease))
        .routes(routes!(confirm))
        .routes(routes!(wake))
}

/// List the live sessions.
#[utoipa::path(post, path = "/v1/bus/peers", tag = "messages", request_body = SessionsRequest,
    responses((status = 200, description = "Done", content((Peers = "application/json"), (String = "text/plain")))))]
async fn peers(
    State(bus): State<Bus>,
    from: BusCaller,
    accept: Accept,
    Body(request): Body<SessionsRequest>,
) -> Result<Response> {
    accept.respond(peers::peers(&bus, &from, &request, accept.format()).await?, None)
}

/// Name the calling session.
#[utoipa::path(post, path = "/v1/bus/name", tag = "messages", request_body = Named,
    responses((status = 200, description = "Done", body = Named)))]
async fn name_session(
    State(bus): State<Bus>,
    from: BusCaller,
    Body(wanted): Body<Named>,
) -> Result<Json<Named>> {
    peers::name(&bus, &from, &wanted.name).await.map(|name| Json(Named { name }))
}

/// Send a message or a reply, and perhaps wait for the answer.
#[utoipa::path(post, path = "/v1/bus/send", tag = "messages", request_body = SendRequest,
    responses((status = 200, description = "Done", content((SendReceipt = "application/json"), (String = "text/plain")))))]
async fn send(
    State(bus): State<Bus>,
    from: BusCaller,
    accept: Accept,
    Body(request): Body<SendRequest>,
) -> Result<Response> {
    accept.respond(send::send(&bus, &from, &request, accept.format()).await?, None)
}

/// Read the caller's unread messages, its sent ones, or a conversation.
#[utoipa::path(post, path = "/v1/bus/inbox", tag = "messages", request_body = InboxRequest,
    responses((status = 200, description = "Done", content((Inbox = "application/json"), (String = "text/plain")))))]
async fn inbox(
    State(bus): State<Bus>,
    from: BusCaller,
    accept: Accept,
    Body(request): Body<InboxRequest>,
) -> Result<Response> {
    accept.respond(inbox::inbox(&bus, &from, &request, accept.format()).await?, None)
}

/// List what has become of your messages, newest first.
#[utoipa::path(post, path = "/v1/bus/log", tag = "messages", request_body = LogRequest,
    responses((status = 200, description = "Done", content((Log = "application/json"), (String = "text/plain")))))]
async fn message_log(
    State(bus): State<Bus>,
    from: BusCaller,
    accept: Accept,
    Body(request): Body<LogRequest>,
) -> Result<Response> {
    accept.respond(log::log(&bus, &from, &request, accept.format()).await?, None)
}

/// End a conversation.
#[utoipa::path(post, path = "/v1/bus/cancel", tag = "messages", request_body = Thread,
    responses((status = 200, description = "Done", body = Changed)))]
async fn cancel(
    State(bus): State<Bus>,
    from: BusCaller,
    Body(thread): Body<Thread>,
) -> Result<Json<Changed>> {
    control::cancel(&bus, &from, &thread.id).await.map(Json)
}

/// Wait for mail for the calling device, or a change of policy.
#[utoipa::path(post, path = "/v1/bus/poll", tag = "messages", request_body = Poll,
    responses((status = 200, description = "Done", body = Polled)))]
async fn poll(
    State(bus): State<Bus>,
    from: BusCaller,
    Body(known): Body<Poll>,
) -> Result<Json<Polled>> {
    poll::poll(&bus, from.own_device()?, known).await.map(Json)
}

/// Take the calling session's mail, to print it.
#[utoipa::path(post, path = "/v1/bus/lease", tag = "messages", request_body = LeaseRequest,
    responses((status = 200, description = "Done", body = Leased)))]
async fn lease(
    State(bus): State<Bus>,
    from: BusCaller,
    Body(request): Body<LeaseRequest>,
) -> Result<Json<Leased>> {
    presence::report_and_lease(&bus, &from, request).await.map(Json)
}

/// Say that leased mail has been printed.
#[utoipa::path(post, path = "/v1/bus/confirm", tag = "messages", request_body = Confirmation,
    responses((status = 204, description = "Done")))]
async fn confirm(
    State(bus): State<Bus>,
    from: BusCaller,
    Body(printed): Body<Confirmation>,
) -> Result<StatusCode> {
    delivery::confirm(&bus, &from, printed.lease).await.map(|()| StatusCode::NO_CONTENT)
}

/// Ask whether to wake the calling session, and record that it is tried.
#[utoipa::path(post, path = "/v1/bus/wake", tag = "messages",
    responses((status = 200, description = "Done", body = Wake)))]
async fn wake(State(bus): State<Bus>, from: BusCaller) -> Result<Json<Wake>> {
    delivery::claim_wake(&bus, &from).await.map(Json)
}
