//! Routes that erase. Each answers 202 with a job whose state can be read.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::{Admin, Person};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_operations::erase::{self, Selection};
use rookery_protocol::policy::{Erasure, ErasurePreview};
use rookery_protocol::sync::SourceKeys;
use rookery_search::indexing::Indexes;
use serde::Deserialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Params, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(erase_own_session))
        .routes(routes!(withdraw))
        .routes(routes!(erase_any_session))
        .routes(routes!(erase_user_sessions))
        .routes(routes!(preview_purge, purge_hidden))
        .routes(routes!(erasure_state))
}

fn accepted(erasure: Erasure) -> (StatusCode, Json<Erasure>) {
    (StatusCode::ACCEPTED, Json(erasure))
}

/// Erase a session of yours, with its subagents.
#[utoipa::path(delete, path = "/v1/sessions/{session}", tag = "erasure", params(("session" = String, Path)),
    responses((status = 202, description = "Done", body = Erasure)))]
async fn erase_own_session(
    State(db): State<Db>,
    person: Person,
    Segment(session): Segment,
) -> Result<(StatusCode, Json<Erasure>)> {
    erase::own_session(&db, &person, &session).await.map(accepted)
}

/// Erase the sessions of these sources of the calling device.
#[utoipa::path(post, path = "/v1/sync/withdraw", tag = "erasure", request_body = SourceKeys,
    responses((status = 202, description = "Done", body = Erasure)))]
async fn withdraw(
    State(db): State<Db>,
    person: Person,
    Body(request): Body<SourceKeys>,
) -> Result<(StatusCode, Json<Erasure>)> {
    erase::withdraw(&db, &person, person.0.device()?, &request.keys).await.map(accepted)
}

/// Erase anyone's session, private or not, by its whole id.
#[utoipa::path(delete, path = "/v1/admin/sessions/{session}", tag = "erasure", params(("session" = String, Path)),
    responses((status = 202, description = "Done", body = Erasure)))]
async fn erase_any_session(
    State(db): State<Db>,
    admin: Admin,
    Segment(session): Segment,
) -> Result<(StatusCode, Json<Erasure>)> {
    erase::as_admin(&db, &admin, Selection::Session(&session), None).await.map(accepted)
}

/// Erase all of someone's sessions.
#[utoipa::path(delete, path = "/v1/admin/users/{email}/sessions", tag = "erasure", params(("email" = String, Path)),
    responses((status = 202, description = "Done", body = Erasure)))]
async fn erase_user_sessions(
    State(db): State<Db>,
    admin: Admin,
    Segment(email): Segment,
) -> Result<(StatusCode, Json<Erasure>)> {
    erase::as_admin(&db, &admin, Selection::Person(&email), None).await.map(accepted)
}

/// Count what policy hides, including the sessions that you cannot see.
#[utoipa::path(get, path = "/v1/admin/policy/purge", tag = "erasure",
    responses((status = 200, description = "What a purge would erase", body = ErasurePreview)))]
async fn preview_purge(State(db): State<Db>, admin: Admin) -> Result<Json<ErasurePreview>> {
    erase::preview(&db, &admin, Selection::Hidden).await.map(Json)
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct PurgeLimit {
    /// Refuse if more sessions than this would be erased.
    at_most: Option<u64>,
}

/// Erase what policy hides, without waiting its seven days.
#[utoipa::path(post, path = "/v1/admin/policy/purge", tag = "erasure", params(PurgeLimit),
    responses((status = 202, description = "Done", body = Erasure)))]
async fn purge_hidden(
    State(db): State<Db>,
    admin: Admin,
    Params(limit): Params<PurgeLimit>,
) -> Result<(StatusCode, Json<Erasure>)> {
    erase::as_admin(&db, &admin, Selection::Hidden, limit.at_most).await.map(accepted)
}

/// Say how far an erasure has come.
#[utoipa::path(get, path = "/v1/erasures/{id}", tag = "erasure", params(("id" = String, Path)),
    responses((status = 200, description = "Done", body = Erasure)))]
async fn erasure_state(
    State(db): State<Db>,
    State(indexes): State<Arc<Indexes>>,
    person: Person,
    Segment(id): Segment,
) -> Result<Json<Erasure>> {
    erase::state(&db, &indexes, &person.0, &id).await.map(Json)
}
