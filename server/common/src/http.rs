//! The client for model hubs, embedding endpoints and sign-in providers.

use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// It trusts the system's authorities or those in `SSL_CERT_FILE`; failing both, the public ones.
pub fn agent() -> ureq::Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let roots = if roots.is_empty() { RootCerts::WebPki } else { roots.into() };
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(tls_provider());
    let config = ureq::Agent::config_builder().tls_config(tls.root_certs(roots).build());
    config.timeout_connect(Some(Duration::from_secs(20))).build().new_agent()
}

pub fn setting(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

pub fn authorized<T>(
    request: ureq::RequestBuilder<T>,
    key: Option<&str>,
) -> ureq::RequestBuilder<T> {
    match key {
        Some(key) => request.header("authorization", format!("Bearer {key}")),
        None => request,
    }
}

pub fn tls_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "the other provider costs minutes of build time")]
    Arc::new(rustls::crypto::ring::default_provider())
}
