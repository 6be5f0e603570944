//! Routes that mask stored text. A redaction answers 202 with a job whose state can be read.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::{Admin, Person};
use rookery_common::error::Result;
use rookery_masks::Target;
use rookery_operations::redact::Redactions;
use rookery_operations::redact::request::{self, Requester};
use rookery_protocol::masking::{MaskLines, MaskPreview, MaskValue, Redaction};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(mask_own_lines))
        .routes(routes!(mask_any_lines))
        .routes(routes!(preview_own_lines))
        .routes(routes!(preview_any_lines))
        .routes(routes!(mask_value))
        .routes(routes!(mask_patterns))
        .routes(routes!(redaction_state))
}

type Accepted = (StatusCode, Json<Redaction>);

fn accepted(redaction: Redaction) -> Accepted {
    (StatusCode::ACCEPTED, Json(redaction))
}

/// Mask a message of yours, or lines of it.
#[utoipa::path(post, path = "/v1/redactions", tag = "erasure", request_body = MaskLines,
    responses((status = 202, description = "Begun", body = Redaction)))]
async fn mask_own_lines(
    State(redactions): State<Redactions>,
    person: Person,
    Body(lines): Body<MaskLines>,
) -> Result<Accepted> {
    let target = Target::try_from(&lines)?;
    Requester::owner(&person)
        .mask(&redactions, &target, lines.preview.as_deref())
        .await
        .map(accepted)
}

/// Mask anyone's message that you can read, or lines of it.
#[utoipa::path(post, path = "/v1/admin/redactions", tag = "erasure", request_body = MaskLines,
    responses((status = 202, description = "Begun", body = Redaction)))]
async fn mask_any_lines(
    State(redactions): State<Redactions>,
    admin: Admin,
    Body(lines): Body<MaskLines>,
) -> Result<Accepted> {
    let target = Target::try_from(&lines)?;
    Requester::admin(&admin)
        .mask(&redactions, &target, lines.preview.as_deref())
        .await
        .map(accepted)
}

/// Show what masking a message of yours, or lines of it, would change.
#[utoipa::path(post, path = "/v1/redactions/preview", tag = "erasure", request_body = MaskLines,
    responses((status = 200, description = "The lines before and after", body = MaskPreview)))]
async fn preview_own_lines(
    State(redactions): State<Redactions>,
    person: Person,
    Body(lines): Body<MaskLines>,
) -> Result<Json<MaskPreview>> {
    Requester::owner(&person).preview(&redactions, &Target::try_from(&lines)?).await.map(Json)
}

/// Show what masking anyone's message would change in the sessions that you can read.
#[utoipa::path(post, path = "/v1/admin/redactions/preview", tag = "erasure", request_body = MaskLines,
    responses((status = 200, description = "The lines before and after", body = MaskPreview)))]
async fn preview_any_lines(
    State(redactions): State<Redactions>,
    admin: Admin,
    Body(lines): Body<MaskLines>,
) -> Result<Json<MaskPreview>> {
    Requester::admin(&admin).preview(&redactions, &Target::try_from(&lines)?).await.map(Json)
}

/// Mask a literal value everywhere, now and in all that is uploaded later.
#[utoipa::path(post, path = "/v1/admin/redactions/value", tag = "erasure", request_body = MaskValue,
    responses((status = 202, description = "Begun", body = Redaction)))]
async fn mask_value(
    State(redactions): State<Redactions>,
    admin: Admin,
    Body(secret): Body<MaskValue>,
) -> Result<Accepted> {
    request::value(&redactions, &admin, &secret.value).await.map(accepted)
}

/// Apply the built-in rules and the policy's patterns to all that is stored.
#[utoipa::path(post, path = "/v1/admin/redactions/patterns", tag = "erasure",
    responses((status = 202, description = "Begun", body = Redaction)))]
async fn mask_patterns(State(redactions): State<Redactions>, admin: Admin) -> Result<Accepted> {
    request::patterns(&redactions, &admin).await.map(accepted)
}

/// Say how far a redaction has come, and what it found.
#[utoipa::path(get, path = "/v1/redactions/{id}", tag = "erasure", params(("id" = String, Path)),
    responses((status = 200, description = "Its state", body = Redaction)))]
async fn redaction_state(
    State(redactions): State<Redactions>,
    person: Person,
    Segment(id): Segment,
) -> Result<Json<Redaction>> {
    request::state(&redactions, &person.0, &id).await.map(Json)
}
