//! A login, as a browser holds it.

use axum::http::HeaderMap;
use axum::http::header::COOKIE;

use crate::app::App;

const SECONDS: u32 = 24 * 3600;

/// The name, and what makes it secure. Plain HTTP is only served on loopback.
fn form(app: &App) -> (&'static str, &'static str) {
    if app.address.url.starts_with("https:") {
        ("__Host-rookery", "; Secure")
    } else {
        ("rookery", "")
    }
}

/// For `Set-Cookie`. An empty token removes it.
pub fn set(app: &App, token: &str) -> String {
    let ((name, secure), seconds) = (form(app), if token.is_empty() { 0 } else { SECONDS });
    format!("{name}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

pub fn read(app: &App, headers: &HeaderMap) -> Option<String> {
    let pairs = headers
        .get_all(COOKIE)
        .into_iter()
        .filter_map(|it| it.to_str().ok())
        .flat_map(|it| it.split(';'));
    pairs
        .filter_map(|it| it.trim().split_once('='))
        .find(|it| it.0 == form(app).0)
        .map(|it| it.1.into())
}

/// Where to go after signing in: only ever a page of this server.
pub fn local_path(wanted: &str) -> &str {
    let is_plain = wanted.bytes().all(|it| it.is_ascii_graphic() && it != b'\\');
    if is_plain && wanted.starts_with('/') && !wanted.starts_with("//") { wanted } else { "/" }
}
