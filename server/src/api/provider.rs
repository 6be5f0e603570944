//! Single sign-on: the routes for admins and terminals.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rookery_protocol::oidc::{
    Provider, ProviderChange, SignInMethod, TerminalOutcome, TerminalPoll, TerminalRequest,
    TerminalSignIn,
};

use super::extract::Body;
use crate::app::App;
use crate::error::Result;
use crate::identity::oidc::{self, terminal};
use crate::identity::{Admin, Human, Person};

/// Get the organization's provider, without its secret; null if there is none.
#[utoipa::path(get, path = "/v1/admin/oidc", tag = "admin",
    responses((status = 200, description = "The provider", body = Option<Provider>)))]
pub async fn get_provider(State(app): State<App>, admin: Admin) -> Result<Json<Option<Provider>>> {
    oidc::settings(&app.db, &admin).await.map(Json)
}

/// Set the organization's provider.
#[utoipa::path(put, path = "/v1/admin/oidc", tag = "admin", request_body = ProviderChange,
    responses((status = 200, description = "Set", body = Provider)))]
pub async fn put_provider(
    State(app): State<App>,
    admin: Admin,
    Body(change): Body<ProviderChange>,
) -> Result<Json<Provider>> {
    oidc::configure(&app, &admin, change).await.map(Json)
}

/// Go back to passwords alone.
#[utoipa::path(delete, path = "/v1/admin/oidc", tag = "admin", responses((status = 204, description = "Removed")))]
pub async fn remove_provider(State(app): State<App>, admin: Admin) -> Result<StatusCode> {
    oidc::remove(&app.db, &admin).await.map(|()| StatusCode::NO_CONTENT)
}

/// Learn whether you must sign in through the provider.
#[utoipa::path(get, path = "/v1/oidc/method", tag = "identity",
    responses((status = 200, description = "How you sign in", body = SignInMethod)))]
pub async fn sign_in_method(State(app): State<App>, person: Person) -> Result<Json<SignInMethod>> {
    oidc::method(&app.db, &person).await.map(Json)
}

/// Begin a terminal's sign-in, for a login or for a proof that stands in for the password.
#[utoipa::path(post, path = "/v1/oidc/terminal", tag = "identity", request_body = TerminalRequest,
    responses((status = 200, description = "Begun", body = TerminalSignIn)))]
pub async fn begin_terminal(
    State(app): State<App>,
    person: Human,
    Body(request): Body<TerminalRequest>,
) -> Result<Json<TerminalSignIn>> {
    terminal::begin(&app, &person, request.proof).await.map(Json)
}

/// Ask whether a terminal's sign-in is done.
#[utoipa::path(post, path = "/v1/oidc/poll", tag = "identity", request_body = TerminalPoll,
    responses((status = 200, description = "How it stands", body = TerminalOutcome)))]
pub async fn poll_terminal(
    State(app): State<App>,
    person: Human,
    Body(request): Body<TerminalPoll>,
) -> Result<Json<TerminalOutcome>> {
    terminal::poll(&app.db, &person, &request.secret).await.map(Json)
}
