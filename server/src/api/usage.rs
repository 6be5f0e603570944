//! Usage, and the prices behind its costs.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use rookery_accounts::{Admin, QueryCaller};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::usage::{Amount, PriceRefresh, PriceTable, UsageReport, UsageRequest};
use rookery_reports::Reports;
use rookery_reports::usage::{self, UsageAnswer, prices};
use serde_json::{Map, Value};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accept::Accept;
use super::extract::{Body, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(usage_report))
        .routes(routes!(session_usage))
        .routes(routes!(get_prices))
        .routes(routes!(put_prices, reset_prices))
        .routes(routes!(refresh_prices))
}

/// Sum tokens and their estimated cost, in groups.
#[utoipa::path(post, path = "/v1/query/usage", tag = "usage", request_body = UsageRequest,
    responses((status = 200, description = "The whole report",
        content((UsageReport = "application/json"), (String = "text/plain"), (String = "text/csv")))))]
async fn usage_report(
    State(reports): State<Reports>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<UsageRequest>,
) -> Result<Response> {
    let report = usage::report(&reports, &asker, &request).await?;
    accept.respond(UsageAnswer(report), None)
}

/// Get one session's tokens and estimated cost, without its subagents.
#[utoipa::path(get, path = "/v1/sessions/{session}/usage", tag = "usage", params(("session" = String, Path)),
    responses((status = 200, description = "What it used", body = Amount)))]
async fn session_usage(
    State(reports): State<Reports>,
    asker: QueryCaller,
    Segment(session): Segment,
) -> Result<Json<Amount>> {
    usage::of_session(&reports, &asker, &session).await.map(Json)
}

/// Get the price table.
#[utoipa::path(get, path = "/v1/prices", tag = "usage",
    responses((status = 200, description = "The organization's table, or the built-in one", body = PriceTable)))]
async fn get_prices(State(db): State<Db>, asker: QueryCaller) -> Result<Json<PriceTable>> {
    prices::read(&mut db.begin(asker.caller.org).await?).await.map(Json)
}

/// Replace the price table.
#[utoipa::path(put, path = "/v1/admin/prices", tag = "usage", request_body = PriceTable,
    responses((status = 200, description = "The new table", body = PriceTable)))]
async fn put_prices(
    State(db): State<Db>,
    admin: Admin,
    Body(document): Body<Map<String, Value>>,
) -> Result<Json<PriceTable>> {
    prices::replace(&db, &admin, document).await.map(Json)
}

/// Take newer list prices, and keep those that an admin set.
#[utoipa::path(post, path = "/v1/admin/prices/refresh", tag = "usage", request_body = PriceTable,
    responses((status = 200, description = "What changed", body = PriceRefresh)))]
async fn refresh_prices(
    State(db): State<Db>,
    admin: Admin,
    Body(list): Body<Map<String, Value>>,
) -> Result<Json<PriceRefresh>> {
    prices::refresh(&db, &admin, list).await.map(Json)
}

/// Go back to the built-in price table.
#[utoipa::path(delete, path = "/v1/admin/prices", tag = "usage",
    responses((status = 200, description = "The built-in table", body = PriceTable)))]
async fn reset_prices(State(db): State<Db>, admin: Admin) -> Result<Json<PriceTable>> {
    prices::reset(&db, &admin).await.map(Json)
}
