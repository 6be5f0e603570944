//! Connects through the proxy that the environment names.

use rookery_protocol::proxy::{self, ChosenProxy, Target};
use ureq::http::Uri;
use ureq::unversioned::transport::{
    ConnectProxyConnector, ConnectionDetails, Connector, Either, Transport,
};

use crate::error::Result;

pub fn for_url(url: &Uri) -> Result<Option<ChosenProxy>> {
    let target = Target {
        is_https: url.scheme_str() == Some("https"),
        host: url.host().unwrap_or_default(),
        port: url.port_u16(),
    };
    proxy::choose(target, |name| std::env::var(name).ok())
}

/// A failure before the tunnel stood, for which the server is not to blame.
#[derive(Debug)]
pub struct ProxyError(pub ureq::Error);

impl std::fmt::Display for ProxyError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for ProxyError {}

/// ureq's own connector, with its errors marked as the proxy's.
#[derive(Debug)]
pub struct ProxyConnector;

impl Connector for ProxyConnector {
    type Out = Either<(), Box<dyn Transport>>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<()>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let tunnel = ConnectProxyConnector::default().connect(details, chained);
        tunnel.map_err(|cause| ureq::Error::Other(Box::new(ProxyError(cause))))
    }
}
