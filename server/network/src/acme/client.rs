//! Sends ACME's requests with ureq, so that the server needs no second HTTP client.

use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::{Method, Request, Response};
use bytes::Bytes;
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use rookery_common::error;
use rookery_common::http::{proxy_for, system_roots, tls_config};
use rookery_protocol::Code;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use ureq::tls::{Certificate, RootCerts};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Client(ureq::Agent);

impl Client {
    pub fn new(directory: &str, roots: Option<&Path>) -> error::Result<Self> {
        let roots = match roots {
            None => system_roots(),
            Some(file) => read_roots(file).map_err(|cause| {
                Code::BadConfiguration.because(
                    format!("{} is unusable: {cause}", file.display()),
                    "give `--acme-root` a file of PEM certificates",
                )
            })?,
        };
        let config = ureq::Agent::config_builder()
            .tls_config(tls_config(roots))
            .proxy(proxy_for(&directory.parse().unwrap_or_default())?)
            .https_only(true)
            .http_status_as_error(false)
            .timeout_global(Some(REQUEST_TIMEOUT));
        Ok(Self(config.build().new_agent()))
    }

    fn exchange(&self, request: Request<Bytes>) -> Result<Response<Body>, ureq::Error> {
        let (head, body) = request.into_parts();
        let response = if head.method == Method::POST {
            self.0.run(Request::from_parts(head, &body[..]))
        } else {
            self.0.run(Request::from_parts(head, ()))
        };
        let (head, mut body) = response?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec()?.into()))
    }
}

impl HttpClient for Client {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> Pin<Box<dyn Future<Output = Result<BytesResponse, Error>> + Send>> {
        let client = self.clone();
        Box::pin(async move {
            let (head, body) = request.into_parts();
            let body = to_bytes(Body::new(body), usize::MAX).await.map_err(other)?;
            let exchange = move || client.exchange(Request::from_parts(head, body));
            Ok(tokio::task::spawn_blocking(exchange).await.map_err(other)?.map_err(other)?.into())
        })
    }
}

fn other(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Other(Box::new(cause))
}

fn read_roots(file: &Path) -> Result<RootCerts, pem::Error> {
    let roots = CertificateDer::pem_file_iter(file)?
        .map(|root| Ok(Certificate::from_der(&root?).to_owned()))
        .collect::<Result<Vec<_>, pem::Error>>()?;
    if roots.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(roots.into()) }
}
