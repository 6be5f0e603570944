//! Builds the HTTP agent, for an address that is safe to send a credential to.

use std::net::IpAddr;
use std::time::Duration;

use rookery_protocol::Code;
use rookery_protocol::proxy::{ChosenProxy, unusable as unusable_proxy};
use ureq::http::Uri;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};
use ureq::{Agent, Proxy};

use super::proxy::{self, ProxyConnector};
use super::tls::TlsConnector;
use super::trust::Trust;
use crate::error::Result;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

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
    let parse =
        |chosen: ChosenProxy| Proxy::new(&chosen.url).map_err(|_| unusable_proxy(chosen.variable));
    let config = Agent::config_builder()
        .proxy(proxy::for_url(&uri)?.map(parse).transpose()?)
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .user_agent(concat!("rookery/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT));
    let connector =
        ProxyConnector.chain(TcpConnector::default()).chain(TlsConnector { server: uri, trust });
    Ok(Agent::with_parts(config.build(), connector, DefaultResolver::default()))
}

pub fn is_loopback(url: &str) -> bool {
    let uri = url.parse::<Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
