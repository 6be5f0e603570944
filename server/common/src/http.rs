//! Builds the HTTP client for model hubs, embedding endpoints and sign-in providers.

use std::sync::Arc;
use std::time::Duration;

use rookery_protocol::Problem;
use rookery_protocol::proxy::{self, ChosenProxy, Target};
use rustls::crypto::CryptoProvider;
use ureq::Proxy;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Returns a client for requests to the host of `url`.
pub fn agent(url: &Uri) -> Result<ureq::Agent, Problem> {
    let config = ureq::Agent::config_builder().tls_config(tls_config(system_roots()));
    let config = config.proxy(proxy_for(url)?).timeout_connect(Some(Duration::from_secs(20)));
    Ok(config.build().new_agent())
}

/// The system's certificate authorities, or those in `SSL_CERT_FILE`. If there are none, it gives
/// the built-in public ones.
pub fn system_roots() -> RootCerts {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    if roots.is_empty() { RootCerts::WebPki } else { roots.into() }
}

/// The proxy that the environment names for this URL.
pub fn proxy_for(url: &Uri) -> Result<Option<Proxy>, Problem> {
    let is_https = url.scheme_str() == Some("https");
    let target = Target { is_https, host: url.host().unwrap_or_default(), port: url.port_u16() };
    let parse =
        |chosen: ChosenProxy| Proxy::new(&chosen.url).map_err(|_| proxy::unusable(chosen.variable));
    proxy::choose(target, setting)?.map(parse).transpose()
}

/// Reads an environment variable. A blank one counts as unset.
pub fn setting(variable: &str) -> Option<String> {
    std::env::var(variable)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// Adds `key` as a bearer token, if there is one.
pub fn authorized<T>(
    request: ureq::RequestBuilder<T>,
    key: Option<&str>,
) -> ureq::RequestBuilder<T> {
    match key {
        Some(key) => request.header("authorization", format!("Bearer {key}")),
        None => request,
    }
}

/// Returns client TLS settings that trust only `roots`.
pub fn tls_config(roots: RootCerts) -> TlsConfig {
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(tls_provider())
        .root_certs(roots)
        .build()
}

pub fn tls_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "the other provider costs minutes of build time")]
    Arc::new(rustls::crypto::ring::default_provider())
}
