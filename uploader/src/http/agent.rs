//! Builds the HTTP agent: which addresses are allowed, and which certificates are trusted.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rookery_protocol::Code;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::TlsConfig;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};

use super::pinned;
use crate::error::Result;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Trust {
    Authorities,
    Pin(String),
    /// Any certificate is accepted. This is only for requests whose answer is signed.
    Anyone,
}

impl Trust {
    pub fn of(pin: Option<&str>) -> Self {
        pin.map_or(Self::Authorities, |pin| Self::Pin(pin.into()))
    }
}

pub fn build(url: &str, trust: Trust) -> Result<Agent> {
    let unusable = |why| {
        let detail = format!("the server's address `{url}` {why}");
        Code::BadConfiguration.because(detail, "ask an admin for the right one, or for a new token")
    };
    let uri: Uri = url.parse().map_err(|_| unusable("is no URL"))?;
    let is_loopback = is_loopback(url);
    if !(uri.scheme_str() == Some("https") || (uri.scheme_str() == Some("http") && is_loopback)) {
        return Err(unusable("is neither HTTPS nor on loopback, so no credential is sent to it"));
    }
    #[expect(
        deprecated,
        reason = "the other provider costs minutes of build time and a slow start"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = Agent::config_builder()
        .tls_config(
            TlsConfig::builder().unversioned_rustls_crypto_provider(provider.clone()).build(),
        )
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .user_agent(concat!("rookery/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT));
    if is_loopback {
        config = config.proxy(None);
    }
    let hash = match trust {
        Trust::Authorities => return Ok(config.build().new_agent()),
        Trust::Pin(hash) => Some(hash),
        Trust::Anyone => None,
    };
    let plain = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
    let secured = plain.chain(pinned::Pin { hash, provider });
    Ok(Agent::with_parts(config.build(), secured, DefaultResolver::default()))
}

pub fn is_loopback(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// If so, the handshake failed and no part of the request was sent.
pub fn is_certificate_refused(error: &ureq::Error) -> bool {
    let cause = match error {
        ureq::Error::Rustls(cause) => Some(cause),
        ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
            error.get_ref().and_then(|cause| cause.downcast_ref())
        }
        _ => None,
    };
    matches!(cause, Some(rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)))
}
