//! What every page's request must pass, and every response carries.

use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rookery_protocol::Code;
use tracing::Instrument;

use super::Failure;

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub async fn protect(request: Request, next: Next) -> Response {
    let response = if request.method() != Method::POST {
        next.run(request).await
    } else if is_from_elsewhere(request.headers()) {
        Failure::from(
            Code::Forbidden.because("another site sent this form", "use the console's own page"),
        )
        .into_response()
    } else {
        // On a second tap a browser drops the first request, whose action must still finish.
        let answer = tokio::spawn(next.run(request).in_current_span()).await;
        answer.unwrap_or_else(|panic| Failure::from(panic).into_response())
    };
    harden(response)
}

pub fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// This also covers the sign-in form, which has no login to make a token of.
fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").map(|parts| parts.1) != text(HOST.as_str())
        }
        (None, None) => false,
    }
}
