//! Single sign-on: the routes that a browser visits.

use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, LOCATION, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use maud::html;
use rookery_accounts::browsers::Browser;
use rookery_accounts::oidc::browser::{self, CallbackParams, NextStep, SignInRequest};
use rookery_accounts::oidc::terminal::{self, Prompt};
use rookery_accounts::oidc::unverified::{self, Question};
use rookery_accounts::throttle::Budget;
use rookery_accounts::{Accounts, cookie, login};
use rookery_common::error::{Error, Result};
use rookery_db::Db;
use rookery_protocol::Code;
use serde::Deserialize;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Params, Segment};
use crate::console::page_alone;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(start))
        .routes(routes!(start_trial))
        .routes(routes!(own_callback))
        .routes(routes!(callback))
        .routes(routes!(prove_address))
        .routes(routes!(enter_code))
        .routes(routes!(start_for_terminal))
}

#[derive(Deserialize)]
pub struct Start {
    org: String,
    #[serde(default)]
    then: String,
    #[serde(default)]
    fresh: bool,
}

#[derive(Deserialize)]
pub struct Link {
    link: String,
}

/// Send a browser to the organization's provider.
#[utoipa::path(get, path = "/v1/oidc/start", tag = "identity", security(()), operation_id = "start_sign_in",
    params(("org" = String, Query, description = "The organization's slug"),
        ("then" = Option<String>, Query, description = "The page to end at"),
        ("fresh" = Option<bool>, Query, description = "Have the provider check the person anew")),
    responses((status = 303, description = "To the provider")))]
async fn start(
    State(accounts): State<Accounts>,
    address: Budget,
    headers: HeaderMap,
    params: Result<Params<Start>>,
) -> Response {
    let answer = async {
        let Params(Start { org, then, fresh }) = params?;
        start_at_provider(
            &accounts,
            &address,
            &headers,
            SignInRequest::page(&accounts, &org, &then, fresh).await?,
        )
        .await
    };
    answer.await.unwrap_or_else(failure)
}

/// Send a browser to the provider, on behalf of a terminal.
#[utoipa::path(get, path = "/v1/oidc/terminal", tag = "identity", security(()),
    params(("link" = String, Query, description = "From the URL that the terminal shows")),
    responses((status = 303, description = "To the provider")))]
async fn start_for_terminal(
    State(accounts): State<Accounts>,
    address: Budget,
    headers: HeaderMap,
    params: Result<Params<Link>>,
) -> Response {
    let answer = async {
        let Params(Link { link }) = params?;
        start_at_provider(&accounts, &address, &headers, terminal::goal(&accounts.db, &link).await?)
            .await
    };
    answer.await.unwrap_or_else(failure)
}

/// Send a browser to the provider, with settings that take effect once this sign-in has worked.
#[utoipa::path(get, path = "/v1/oidc/trial", tag = "identity", security(()),
    params(("link" = String, Query, description = "From the `trial_url` of the settings")),
    responses((status = 303, description = "To the provider")))]
async fn start_trial(
    State(accounts): State<Accounts>,
    address: Budget,
    headers: HeaderMap,
    params: Result<Params<Link>>,
) -> Response {
    let answer = async {
        start_at_provider(&accounts, &address, &headers, SignInRequest::trial(&params?.0.link)?)
            .await
    };
    answer.await.unwrap_or_else(failure)
}

/// Where an organization's provider sends the browser back.
#[utoipa::path(get, path = "/v1/oidc/callback/{org}", tag = "identity", security(()),
    params(("org" = String, Path), ("state" = String, Query), ("code" = Option<String>, Query), ("iss" = Option<String>, Query)),
    responses((status = 303, description = "Signed in"), (status = 200, description = "A form that the sign-in still needs")))]
async fn own_callback(
    State(accounts): State<Accounts>,
    address: Budget,
    headers: HeaderMap,
    Segment(org): Segment,
    params: Result<Params<CallbackParams>>,
) -> Response {
    handle_callback(&accounts, &address, &headers, Some(&org), params).await.unwrap_or_else(failure)
}

/// The same, for a provider that was set up before each organization had a callback of its own.
#[utoipa::path(get, path = "/v1/oidc/callback", tag = "identity", security(()),
    params(("state" = String, Query), ("code" = Option<String>, Query)),
    responses((status = 303, description = "Signed in"), (status = 200, description = "A form that the sign-in still needs")))]
async fn callback(
    State(accounts): State<Accounts>,
    address: Budget,
    headers: HeaderMap,
    params: Result<Params<CallbackParams>>,
) -> Response {
    handle_callback(&accounts, &address, &headers, None, params).await.unwrap_or_else(failure)
}

/// Take the form with which someone shows that an unverified address is theirs.
#[utoipa::path(post, path = "/v1/oidc/unverified", tag = "identity", security(()),
    request_body(content = String, content_type = "application/x-www-form-urlencoded"),
    responses((status = 303, description = "Signed in"), (status = 200, description = "The form for a terminal's code")))]
async fn prove_address(
    State(accounts): State<Accounts>,
    address: Budget,
    headers: HeaderMap,
    form: Bytes,
) -> Response {
    let answer = async {
        let (Some(ticket), Some(proof)) = (field(&form, "ticket"), field(&form, "proof")) else {
            return Err(Code::BadRequest.because("the form is incomplete", "sign in again").into());
        };
        let browser = Browser::of(&accounts, &headers)?;
        respond(
            &accounts,
            unverified::answer(&accounts, address, &browser, &ticket, proof).await?,
            browser,
        )
        .await
    };
    answer.await.unwrap_or_else(failure)
}

/// Take the form with a terminal's code.
#[utoipa::path(post, path = "/v1/oidc/code", tag = "identity", security(()),
    request_body(content = String, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "The terminal may go on")))]
async fn enter_code(State(db): State<Db>, form: Bytes) -> Response {
    let (Some(ticket), Some(code)) = (field(&form, "ticket"), field(&form, "code")) else {
        return page_alone(
            400,
            "Sign-in failed",
            html! { p { "The form is incomplete. Start again at your terminal." } },
        );
    };
    match terminal::enter_code(&db, &ticket, &code).await {
        Ok(None) => page_alone(
            200,
            "Done",
            html! { p { "Your terminal goes on from here. You may close this page." } },
        ),
        Ok(Some(prompt)) => code_form(&prompt),
        Err(error) => failure(error),
    }
}

fn field(form: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(form)
        .find(|(given, _)| given == name)
        .map(|(_, value)| value.into_owned())
}

/// The browser's cookie ties the sign-in to it.
async fn start_at_provider(
    accounts: &Accounts,
    address: &Budget,
    headers: &HeaderMap,
    goal: SignInRequest,
) -> Result<Response> {
    let browser = Browser::of(accounts, headers)?;
    Ok(redirect(
        &browser::start_at_provider(accounts, address, goal, &browser).await?,
        &browser.cookie(accounts),
    ))
}

async fn handle_callback(
    accounts: &Accounts,
    address: &Budget,
    headers: &HeaderMap,
    slug: Option<&str>,
    params: Result<Params<CallbackParams>>,
) -> Result<Response> {
    let browser = Browser::of(accounts, headers)?;
    respond(
        accounts,
        browser::handle_callback(accounts, address, slug, params?.0, &browser).await?,
        browser,
    )
    .await
}

async fn respond(accounts: &Accounts, next_step: NextStep, browser: Browser) -> Result<Response> {
    match next_step {
        NextStep::Terminal(prompt) => Ok(code_form(&prompt)),
        NextStep::Unverified(question) => Ok(proof_form(&question)),
        NextStep::Page { token, then_path } => {
            login::end_replaced(&accounts.db, browser.login).await?;
            Ok(redirect(cookie::local_path(&then_path), &cookie::set(accounts, &token)))
        }
    }
}

fn redirect(to: &str, cookie: &str) -> Response {
    (StatusCode::SEE_OTHER, [(LOCATION, to), (SET_COOKIE, cookie), (CACHE_CONTROL, "no-store")])
        .into_response()
}

fn code_form(prompt: &Prompt) -> Response {
    let body = html! {
        p {
            "A terminal "
            @if let Some(device) = &prompt.device { "on " strong { (device) } " " }
            @if prompt.is_proof { "asks to approve one thing in your name." } @else { "asks to log in as you for a day." }
        }
        p { "Go on only if you typed that command yourself. Never enter a code that another person or an agent gave you." }
        @if prompt.was_wrong { p role="alert" { "That is not the code." } }
        form method="post" action="/v1/oidc/code" {
            input type="hidden" name="ticket" value=(prompt.ticket);
            label { "Code " input name="code" required autofocus autocomplete="off" autocapitalize="characters" spellcheck="false"; }
            button { "Confirm" }
        }
    };
    page_alone(if prompt.was_wrong { 400 } else { 200 }, "Enter the code from your terminal", body)
}

fn proof_form(question: &Question) -> Response {
    let body = html! {
        p { "The provider gave no verified e-mail address, so show once that " strong { (question.email) } " is yours." }
        p { "Enter your Rookery password. If you have none, paste an unused enrollment token: your invite, or a new one from an admin." }
        @if question.was_wrong { p role="alert" { "That is neither the password nor an unused token for this address." } }
        form.stack method="post" action="/v1/oidc/unverified" {
            input type="hidden" name="ticket" value=(question.ticket);
            label { span { "Password or token" } input name="proof" type="password" required autofocus autocomplete="current-password"; }
            button.primary { "Go on" }
        }
    };
    page_alone(if question.was_wrong { 401 } else { 200 }, "Confirm your address", body)
}

fn failure(error: Error) -> Response {
    let problem = error.for_client();
    page_alone(
        problem.status,
        "Sign-in failed",
        html! { p role="alert" { (problem.detail) } p { (problem.hint) } },
    )
}
