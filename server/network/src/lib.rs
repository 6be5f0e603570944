//! The server's listening socket, its TLS certificate, and the proxies that it trusts to name a
//! client.

mod acme;
mod listener;
mod proxy_header;
mod tls;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use axum::http::HeaderMap;
use clap::Args;
use ipnet::IpNet;
use rookery_accounts::address::{Address, DEFAULT_LISTEN};
use rookery_common::error::{Error, Result};
use rookery_db::Db;
use rookery_protocol::Code;
use tokio::net::TcpListener;

pub use crate::acme::Acme;
pub use crate::listener::Listener;
use crate::listener::Tls;
use crate::tls::Certificate;

#[derive(Args)]
pub struct Network {
    /// Off loopback it serves TLS, self-signed unless told otherwise; port 0 picks a free one
    #[arg(long, env = "ROOKERY_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDR")]
    listen: String,
    /// The URL that tokens carry [default: the address listened on]
    #[arg(long, env = "ROOKERY_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<String>,
    /// A PEM certificate chain to serve
    #[arg(long, env = "ROOKERY_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, env = "ROOKERY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Pin that certificate in tokens, when no public authority vouches for it
    #[arg(long, env = "ROOKERY_TLS_PIN", requires = "tls_cert")]
    tls_pin: bool,
    #[command(flatten)]
    acme_options: acme::Options,
    /// Networks of proxies that end TLS in front; their X-Forwarded-For is believed
    #[arg(long, env = "ROOKERY_TRUSTED_PROXY", value_name = "CIDR", value_delimiter = ',', value_parser = parse_network, requires = "public_url")]
    pub trusted_proxy: Vec<IpNet>,
    /// Networks of proxies that pass TLS through, and name the caller in a PROXY header, version 1
    #[arg(long, env = "ROOKERY_PASSTHROUGH_PROXY", value_name = "CIDR", value_delimiter = ',', value_parser = parse_network)]
    passthrough_proxy: Vec<IpNet>,
}

pub fn public_url(given: &str) -> Result<String, &'static str> {
    let url = given.trim().trim_end_matches('/');
    // It is pasted into shells, in the line that installs.
    let is_plain = url.chars().all(|c| c.is_ascii_alphanumeric() || "-._:/[]%".contains(c));
    match url.parse::<axum::http::Uri>() {
        Ok(uri) if is_plain && matches!(uri.scheme_str(), Some("http" | "https")) => Ok(url.into()),
        _ => Err("write it as https://HOST or https://HOST:PORT"),
    }
}

fn parse_network(given: &str) -> Result<IpNet, &'static str> {
    let given = given.trim();
    given
        .parse()
        .or_else(|_| given.parse::<IpAddr>().map(IpNet::from))
        .or(Err("write it as 10.0.0.0/8, or as one address"))
}

pub async fn bind(address: &str, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address.trim()).await.map_err(|error| {
        let hint = format!("give `{flag}` a free HOST:PORT of this machine");
        Code::BadConfiguration.because(format!("cannot listen on {address}: {error}"), hint).into()
    })
}

impl Network {
    pub async fn bind(&self) -> Result<TcpListener> {
        bind(&self.listen, "--listen").await
    }

    /// Sets up TLS on the socket, and records the address for the commands that print tokens.
    pub async fn open(
        &self,
        socket: TcpListener,
        db: &Db,
        has_releases: bool,
    ) -> Result<(Listener, Address)> {
        let local = socket.local_addr().map_err(Error::io("listening"))?;
        let (tls, pin) = self.tls(local, db).await?;
        let own_url = format!("http{}://{local}", if tls.is_some() { "s" } else { "" });
        tracing::info!(target: rookery_common::ALWAYS_LOGGED, "listening on {own_url}");
        if local.ip().is_unspecified() && self.public_url.is_none() {
            tracing::warn!("tokens will work on this machine alone; give `--public-url`");
        }
        let url = self.public_url.clone().unwrap_or(own_url);
        let address = Address { url, pin, has_releases, is_public: self.public_url.is_some() };
        address.record(db).await?;
        Ok((Listener::new(socket, tls, self.passthrough_proxy.clone()), address))
    }

    /// Returns the TLS to serve, if any, and the pin that tokens carry.
    async fn tls(&self, local: SocketAddr, db: &Db) -> Result<(Option<Tls>, Option<String>)> {
        if let Some(authority) = self.acme_options.authority(self.public_url.as_deref())? {
            return Ok((Some(Tls::Acme(Acme::open(authority, db).await?.into())), None));
        }
        let (certificate, is_pinned) = match self.tls_cert.as_deref().zip(self.tls_key.as_deref()) {
            Some((chain, key)) => (Certificate::from_files(chain, key)?, self.tls_pin),
            None if local.ip().is_loopback() || !self.trusted_proxy.is_empty() => {
                return Ok((None, None));
            }
            None => (Certificate::self_signed(db).await?, true),
        };
        let pin = is_pinned.then(|| certificate.pin()).transpose()?;
        Ok((Some(Tls::Fixed(certificate.config()?)), pin))
    }
}

/// Returns the nearest address in `X-Forwarded-For` that is not a trusted proxy. Earlier entries
/// could be forged.
pub fn client_address(peer: SocketAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lines = headers
        .get_all("x-forwarded-for")
        .iter()
        .rev()
        .map(|line| line.to_str().unwrap_or_default());
    let mut hops =
        lines.flat_map(|line| line.rsplit(',')).map(|hop| hop.trim().parse::<IpAddr>().ok());
    let mut client = peer.ip().to_canonical();
    while proxies.iter().any(|network| network.contains(&client))
        && let Some(Some(earlier)) = hops.next()
    {
        client = earlier.to_canonical();
    }
    client
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwarded_addresses_count_only_from_listed_networks() {
        let headers = HeaderMap::from_iter([(
            "x-forwarded-for".parse().unwrap(),
            "192.0.2.1, 192.0.2.2, 10.0.0.2".parse().unwrap(),
        )]);
        let client = |peer: &str| {
            client_address(peer.parse().unwrap(), &headers, &[parse_network("10.0.0.0/8").unwrap()])
                .to_string()
        };
        assert_eq!(client("10.0.0.1:1"), "192.0.2.2");
        assert_eq!(client("[::ffff:10.0.0.1]:1"), "192.0.2.2");
        assert_eq!(client("198.51.100.7:1"), "198.51.100.7");
    }
}
