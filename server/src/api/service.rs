//! Routes about the server itself.

use axum::Json;
use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use rookery_accounts::{Accounts, Caller, scope};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_operations::monitoring;
use rookery_protocol::Code;
use rookery_protocol::address::SignedAddress;
use rookery_protocol::identity::ServerInfo;
use rookery_search::indexing::Indexes;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Params, stated_scope};
use crate::metrics::Exporter;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(alive))
        .routes(routes!(ready))
        .routes(routes!(openapi))
        .routes(routes!(address))
        .routes(routes!(info))
}

/// Whether the process runs.
#[utoipa::path(get, path = "/livez", tag = "service", security(()), responses((status = 200, description = "It runs", body = String)))]
pub async fn alive() -> &'static str {
    "alive\n"
}

/// Whether the server can take requests.
#[utoipa::path(get, path = "/readyz", tag = "service", security(()), responses((status = 200, description = "It can", body = String)))]
pub async fn ready(
    State(stopping): State<CancellationToken>,
    State(db): State<Db>,
    State(indexes): State<Arc<Indexes>>,
) -> Result<&'static str> {
    if stopping.is_cancelled() {
        return Err(Code::Unavailable
            .because("the server is stopping", "try again shortly")
            .into());
    }
    monitoring::ping(&db).await?;
    if !indexes.is_ready() {
        let detail = "the server's search index is still catching up";
        return Err(Code::Unavailable.because(detail, "try again shortly").into());
    }
    Ok("ready\n")
}

/// This description.
#[utoipa::path(get, path = "/openapi.json", tag = "service", security(()), responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
pub async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], super::description())
}

/// The server's version, clock and scope, for anyone whose credential works.
#[utoipa::path(get, path = "/v1/info", tag = "service",
    responses((status = 200, description = "All three", body = ServerInfo)))]
pub async fn info(
    State(accounts): State<Accounts>,
    caller: Caller,
    headers: HeaderMap,
) -> Result<Json<ServerInfo>> {
    Ok(Json(ServerInfo {
        scope: Some(scope::of(&accounts, caller.org, stated_scope(&headers)).await?),
        version: env!("CARGO_PKG_VERSION").into(),
        time: jiff::Timestamp::now(),
        is_admin: caller.is_admin(),
    }))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Challenge {
    /// Random, so that an earlier answer cannot stand in for this one.
    nonce: String,
}

/// The server's URL and pin, signed, for a device that does not know its certificate.
#[utoipa::path(get, path = "/v1/address", tag = "service", security(()), params(Challenge),
    responses((status = 200, description = "All three", body = SignedAddress)))]
pub async fn address(
    State(accounts): State<Accounts>,
    Params(challenge): Params<Challenge>,
) -> Json<SignedAddress> {
    Json(accounts.address.signed(&accounts.signing_key, &challenge.nonce))
}

pub async fn metrics(State(exporter): State<Exporter>) -> Result<impl IntoResponse> {
    let form = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, form)], exporter.scrape().await?))
}
