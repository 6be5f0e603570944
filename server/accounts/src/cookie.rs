//! The cookies that a browser holds: its login, and the secret by which the server knows it again.

use axum::http::HeaderMap;
use axum::http::header::COOKIE;

use crate::Accounts;

const LOGIN: &str = "rookery";
const LOGIN_SECONDS: u32 = 24 * 3600;
const BROWSER: &str = "rookery-browser";
/// The longest that browsers keep a cookie.
const BROWSER_SECONDS: u32 = 400 * 24 * 3600;

/// Returns the name prefix and the attribute that make a cookie secure. Plain HTTP, which is only
/// served on loopback, gets neither.
fn security(accounts: &Accounts) -> (&'static str, &'static str) {
    if accounts.address.url.starts_with("https:") { ("__Host-", "; Secure") } else { ("", "") }
}

fn set_cookie(accounts: &Accounts, name: &str, value: &str, seconds: u32) -> String {
    let (prefix, secure) = security(accounts);
    format!("{prefix}{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

fn find(accounts: &Accounts, headers: &HeaderMap, name: &str) -> Option<String> {
    let wanted = format!("{}{name}", security(accounts).0);
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let mut pairs =
        lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(name, value)| *name == wanted && !value.is_empty()).map(|(_, value)| value.into())
}

/// Returns the `Set-Cookie` value for a login. An empty token removes the cookie.
pub fn set(accounts: &Accounts, token: &str) -> String {
    set_cookie(accounts, LOGIN, token, if token.is_empty() { 0 } else { LOGIN_SECONDS })
}

pub fn read(accounts: &Accounts, headers: &HeaderMap) -> Option<String> {
    find(accounts, headers, LOGIN)
}

pub(super) fn set_browser(accounts: &Accounts, secret: &str) -> String {
    set_cookie(accounts, BROWSER, secret, BROWSER_SECONDS)
}

pub(super) fn read_browser(accounts: &Accounts, headers: &HeaderMap) -> Option<String> {
    find(accounts, headers, BROWSER)
}

/// Returns `wanted` if it is a page of this server, and otherwise `/`. This keeps a sign-in from
/// redirecting to another site.
pub fn local_path(wanted: &str) -> &str {
    let is_plain = wanted.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && wanted.starts_with('/') && !wanted.starts_with("//") { wanted } else { "/" }
}
