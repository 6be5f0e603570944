//! Says why a request got no answer, when a certificate or a proxy is the cause.

use std::io::ErrorKind;

use rookery_protocol::Problem;
use rookery_protocol::proxy::ChosenProxy;
use rustls::CertificateError;
use ureq::http::Uri;

use super::endpoint::Endpoint;
use super::proxy::{self, ProxyError};
use super::trust::{self, NOT_PINNED};

const FOR_THE_DAEMON: &str = "then run `rookery setup` again, so that the daemon knows too";

/// If there is one, the handshake failed and no part of the request was sent.
pub fn refused_certificate(error: &ureq::Error) -> Option<&CertificateError> {
    let cause = match error {
        ureq::Error::Rustls(cause) => cause,
        ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
            error.get_ref()?.downcast_ref()?
        }
        _ => return None,
    };
    match cause {
        rustls::Error::InvalidCertificate(refusal) => Some(refusal),
        _ => None,
    }
}

pub fn explain(endpoint: &Endpoint, error: &ureq::Error) -> Problem {
    let url: Uri = endpoint.url.parse().unwrap_or_default();
    let host = url.host().unwrap_or_default();
    let proxy = proxy::for_url(&url).ok().flatten();
    let of_proxy = match error {
        ureq::Error::Other(other) => other.downcast_ref::<ProxyError>().zip(proxy.as_ref()),
        _ => None,
    };
    let (cause, hint) = match (of_proxy, refused_certificate(error)) {
        (Some((ProxyError(error), proxy)), _) => proxy_failure(error, proxy, host),
        (None, Some(refusal)) if *refusal == NOT_PINNED => wrong_pin(proxy.as_ref(), host),
        (None, Some(refusal)) => untrusted("its certificate", refusal),
        (None, None) => return endpoint.unreachable(error),
    };
    Problem { hint, ..endpoint.unreachable(cause) }
}

fn proxy_failure(error: &ureq::Error, proxy: &ChosenProxy, host: &str) -> (String, String) {
    let ChosenProxy { variable, address, .. } = proxy;
    let name = format!("the proxy {address} from {variable}");
    if let Some(refusal) = refused_certificate(error) {
        return untrusted(&format!("the certificate of {name}"), refusal);
    }
    // ureq gives the status only within its own sentence.
    let status = match error {
        ureq::Error::ConnectProxyFailed(reason) => reason.rsplit_once('/').map(|halves| halves.1),
        _ => None,
    };
    match status {
        Some("407") => (
            format!("{name} wants another user name or password (status 407)"),
            format!("set {variable} to http://USER:PASSWORD@{address}; {FOR_THE_DAEMON}"),
        ),
        Some(status) => (
            format!("{name} refused to connect to it (status {status})"),
            format!(
                "check that the server runs, and ask the proxy's admin to allow {host}, or add \
                 that name to NO_PROXY"
            ),
        ),
        None => (
            format!("{name} does not answer: {error}"),
            format!("correct or unset {variable}, or add {host} to NO_PROXY; {FOR_THE_DAEMON}"),
        ),
    }
}

/// An authority that the system trusts does not outrank a pin, because that is what a pin is for.
fn wrong_pin(proxy: Option<&ChosenProxy>, host: &str) -> (String, String) {
    let cause = "its certificate is not the pinned one, so nothing was sent";
    match proxy {
        Some(ChosenProxy { address, .. }) => (
            format!("{cause}; the proxy {address} may be putting its own in its place"),
            format!(
                "add {host} to NO_PROXY, ask the proxy's admin not to inspect it, or ask the \
                 server's operator for a certificate that an authority has signed"
            ),
        ),
        None => (
            cause.into(),
            format!(
                "ask the server's operator whether it was replaced; if your network inspects TLS, \
                 ask its admin to exempt {host}"
            ),
        ),
    }
}

fn untrusted(what: &str, refusal: &CertificateError) -> (String, String) {
    use CertificateError::*;
    let (why, hint) = match refusal {
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => (
            "has expired or is not valid yet".into(),
            "check this device's clock, and then tell the server's operator".into(),
        ),
        NotValidForName | NotValidForNameContext { .. } => (
            "is for another name".into(),
            "check the address, and then tell the server's operator".into(),
        ),
        _ => {
            let why = match refusal {
                UnknownIssuer | BadSignature => {
                    "is not signed by an authority that this device trusts".into()
                }
                other => format!("is not trusted ({other})"),
            };
            let unreadable = trust::unreadable_roots()
                .map(|cause| format!("; reading the trusted authorities failed: {cause}"));
            let hint = format!(
                "if your company or its proxy has its own authority, add that to the system's \
                 certificate store, or name its PEM file in SSL_CERT_FILE; {FOR_THE_DAEMON}"
            );
            (why + &unreadable.unwrap_or_default(), hint)
        }
    };
    (format!("{what} {why}"), hint)
}
