//! Extractors. Each refuses with a problem, as handlers do.

use axum::extract::{ConnectInfo, FromRef, FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use bytes::Bytes;
use rookery_accounts::throttle::Budget;
use rookery_accounts::{
    Accounts, Admin, BusCaller, Caller, Device, Human, LoggedIn, Person, QueryCaller, authenticate,
    scope,
};
use rookery_common::error::{Error, Result};
use rookery_protocol::identity::Scope;
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use rookery_protocol::presence::{CALLER_HEADER, CallingSession};
use rookery_protocol::query::AFTER_HEADER;
use rookery_protocol::{Code, SCOPE_HEADER, ServerScope, json_document};
use serde::de::DeserializeOwned;

use crate::services::{Services, TrustedProxies};

const SEE_SPEC: &str = "/openapi.json describes the request";

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// What the calling device keeps this server for, if it says so.
pub fn stated_scope(headers: &HeaderMap) -> Option<ServerScope> {
    headers.get(SCOPE_HEADER)?.to_str().ok()?.parse().ok()
}

impl FromRequestParts<Services> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        let accounts = Accounts::from_ref(services);
        let mut caller =
            authenticate(&accounts.db, &accounts.signing_key, bearer(&parts.headers)).await?;
        caller.session = parts
            .headers
            .get(CALLER_HEADER)
            .and_then(|value| CallingSession::parse(value.to_str().ok()?));
        Ok(caller)
    }
}

/// A handler says what it needs by the type that it takes.
macro_rules! permissions {
    ($($permission:ident by $check:ident;)+) => {$(
        impl FromRequestParts<Services> for $permission {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
                Ok(Caller::from_request_parts(parts, services).await?.$check()?)
            }
        }
    )+};
}

permissions! {
    Admin by admin;
    LoggedIn by logged_in;
    Person by person;
    Human by human;
    BusCaller by bus_caller;
    Device by device;
}

impl FromRequestParts<Services> for QueryCaller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        let asker = any_query_caller(parts, services).await?;
        asker.caller.require(Scope::Read)?;
        Ok(asker)
    }
}

/// Whatever its credential's scopes.
pub async fn any_query_caller(parts: &mut Parts, services: &Services) -> Result<QueryCaller> {
    let caller = Caller::from_request_parts(parts, services).await?;
    let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let after = header(AFTER_HEADER).and_then(|text| text.parse().ok()).unwrap_or(0);
    let scope =
        scope::of(&Accounts::from_ref(services), caller.org, stated_scope(&parts.headers)).await?;
    Ok(QueryCaller { caller, after, scope })
}

/// What the calling address may still spend on wrong guesses.
impl FromRequestParts<Services> for Budget {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        let ConnectInfo(peer) = parts
            .extensions
            .get()
            .copied()
            .ok_or_else(|| Error::internal("the request has no peer"))?;
        Ok(Self::of_address(rookery_network::client_address(
            peer,
            &parts.headers,
            &TrustedProxies::from_ref(services).0,
        )))
    }
}

/// A JSON body, whatever its declared type: a bearer token, not the type, keeps other sites out.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Services> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, services: &Services) -> Result<Self> {
        let bytes = Bytes::from_request(request, services).await.map_err(|rejection| {
            let code = if rejection.status() == 413 { Code::TooLarge } else { Code::BadRequest };
            code.because(rejection.body_text(), format!("send at most {MAX_REQUEST_BYTES} bytes"))
        })?;
        let body = json_document::parse(&bytes);
        Ok(Self(body.map_err(|error| error.into_problem("the request", SEE_SPEC))?))
    }
}

pub struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Services> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &Services) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(
            query.map_err(|rejection| Code::BadRequest.because(rejection.body_text(), SEE_SPEC))?.0,
        ))
    }
}

/// The variable part of a route's path, or a tuple of them.
pub struct Segment<T = String>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Services> for Segment<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        let segment = axum::extract::Path::from_request_parts(parts, services).await;
        Ok(Self(
            segment
                .map_err(|rejection| Code::BadRequest.because(rejection.body_text(), SEE_SPEC))?
                .0,
        ))
    }
}
