//! The HTTP client. Every request that this program makes goes through [`Client`], and every
//! failure comes back as a problem that names its cause.

mod agent;
mod client;
mod download;
mod endpoint;
mod failure;
mod proxy;
mod response;
mod tls;
mod trust;

pub use agent::is_loopback;
pub use client::Client;
pub use download::download;
pub use response::Sink;
pub use ureq::http::Method;

/// Escapes any text so that it is one segment of a URL.
pub fn segment(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
