//! Gives each request an id, a line in the log and a place in the metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::middleware::Next;
use axum::response::Response;
use rookery_common::metrics::Metrics;
use tracing::{Instrument, field};
use uuid::Uuid;

const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];

/// Only the route's template is recorded, since a path or a query may hold anything.
pub async fn request(
    State(metrics): State<Arc<Metrics>>,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let id = Uuid::new_v4().simple().to_string();
    let method = METHODS.into_iter().find(|known| request.method() == *known).unwrap_or("other");
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("none", MatchedPath::as_str);
    let span = tracing::error_span!("request", request_id = %id, org = field::Empty);
    let mut response = next.run(request).instrument(span.clone()).await;

    let status = response.status().as_u16();
    let took = started.elapsed();
    metrics.request(route, status, took);
    let ms = took.as_micros() as f64 / 1000.0;
    match route {
        "/livez" | "/readyz" => {
            tracing::debug!(parent: &span, method, route, status, ms, "answered")
        }
        _ => tracing::info!(parent: &span, method, route, status, ms, "answered"),
    }
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert("x-request-id", id);
    }
    response
}
