//! Errors as `application/problem+json`.

use rookery_common::error::{Error, PROBLEM_JSON};
use rookery_protocol::{Code, FieldError, Problem};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

/// Their errors are pages.
const FOR_BROWSERS: [&str; 7] = [
    "/v1/oidc/start",
    "/v1/oidc/callback",
    "/v1/oidc/terminal",
    "/v1/oidc/code",
    "/v1/oidc/callback/{org}",
    "/v1/oidc/trial",
    "/v1/oidc/unverified",
];

pub async fn no_route() -> Error {
    Code::NotFound.because("there is no such route", "/openapi.json lists them").into()
}

pub async fn wrong_method() -> Error {
    Code::MethodNotAllowed.because("this route takes another method", "see /openapi.json").into()
}

/// Any operation may answer with a problem.
pub fn describe_errors(api: &mut OpenApi) {
    let schemas = &mut api.components.get_or_insert_default().schemas;
    schemas.extend([
        (Problem::name().into(), Problem::schema()),
        (Code::name().into(), Code::schema()),
        (FieldError::name().into(), FieldError::schema()),
    ]);
    let content = Content::new(Some(Ref::from_schema_name(Problem::name())));
    for (route, path) in &mut api.paths.paths {
        let mut response =
            ResponseBuilder::new().description("An error").content(PROBLEM_JSON, content.clone());
        if FOR_BROWSERS.contains(&route.as_str()) {
            response = response.content("text/html", Content::new(Some(String::schema())));
        }
        let response = response.build();
        let operations =
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), response.clone().into());
        }
    }
}
