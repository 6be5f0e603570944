//! Single sign-on: the routes for admins and terminals.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_accounts::oidc::{self, terminal};
use rookery_accounts::{Accounts, Admin, Human, Person};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::Code;
use rookery_protocol::oidc::{
    Provider, ProviderChange, SignInMethod, TerminalOutcome, TerminalPoll, TerminalRequest,
    TerminalSignIn,
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(begin_terminal))
        .routes(routes!(poll_terminal))
        .routes(routes!(sign_in_method))
        .routes(routes!(get_provider, put_provider, remove_provider))
}

/// Get the organization's provider, without its secret; null if there is none.
#[utoipa::path(get, path = "/v1/admin/oidc", tag = "admin",
    responses((status = 200, description = "The provider", body = Option<Provider>)))]
async fn get_provider(
    State(accounts): State<Accounts>,
    admin: Admin,
) -> Result<Json<Option<Provider>>> {
    oidc::settings(&accounts, &admin).await.map(Json)
}

/// Set the organization's provider. While it is required, a change waits for a sign-in with it.
#[utoipa::path(put, path = "/v1/admin/oidc", tag = "admin", request_body = ProviderChange,
    responses((status = 200, description = "Set", body = Provider)))]
async fn put_provider(
    State(accounts): State<Accounts>,
    admin: Admin,
    Body(change): Body<ProviderChange>,
) -> Result<Json<Provider>> {
    let provider = oidc::configure(&accounts, &admin, change).await?;
    // An error, so that no script takes the settings for changed and retires the old secret.
    if let Some(url) = provider.trial_url {
        let detail = "single sign-on is required, so the new settings wait until you have signed in with them";
        return Err(Code::Conflict.because(detail, format!("within a day, open {url}")).into());
    }
    Ok(Json(provider))
}

/// Go back to passwords alone.
#[utoipa::path(delete, path = "/v1/admin/oidc", tag = "admin", responses((status = 204, description = "Removed")))]
async fn remove_provider(State(db): State<Db>, admin: Admin) -> Result<StatusCode> {
    oidc::remove(&db, &admin).await.map(|()| StatusCode::NO_CONTENT)
}

/// Learn whether you must sign in through the provider.
#[utoipa::path(get, path = "/v1/oidc/method", tag = "identity",
    responses((status = 200, description = "How you sign in", body = SignInMethod)))]
async fn sign_in_method(State(db): State<Db>, person: Person) -> Result<Json<SignInMethod>> {
    oidc::method(&db, &person).await.map(Json)
}

/// Begin a terminal's sign-in, for a login or for a proof that stands in for the password.
#[utoipa::path(post, path = "/v1/oidc/terminal", tag = "identity", request_body = TerminalRequest,
    responses((status = 200, description = "Begun", body = TerminalSignIn)))]
async fn begin_terminal(
    State(accounts): State<Accounts>,
    person: Human,
    Body(request): Body<TerminalRequest>,
) -> Result<Json<TerminalSignIn>> {
    terminal::begin(&accounts, &person, request.proof).await.map(Json)
}

/// Ask whether a terminal's sign-in is done.
#[utoipa::path(post, path = "/v1/oidc/poll", tag = "identity", request_body = TerminalPoll,
    responses((status = 200, description = "How it stands", body = TerminalOutcome)))]
async fn poll_terminal(
    State(db): State<Db>,
    person: Human,
    Body(request): Body<TerminalPoll>,
) -> Result<Json<TerminalOutcome>> {
    terminal::poll(&db, &person, &request.secret).await.map(Json)
}
