//! Decides whether a server's certificate is trusted: by an authority's signature, or by a pin.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// How a certificate is refused when it is not the pinned one.
pub const NOT_PINNED: CertificateError = CertificateError::ApplicationVerificationFailure;

/// The built-in public authorities, until a certificate needs the system's. Reading those takes
/// longer than all the rest of a hook.
static ROOTS: LazyLock<Mutex<RootCertStore>> = LazyLock::new(|| Mutex::new(built_in_roots()));

#[derive(Clone, Debug)]
pub enum Trust {
    Authorities,
    /// The hash of the server's key.
    Pin(String),
    /// Any certificate is accepted. This is only for requests whose answer is signed.
    Anyone,
}

impl Trust {
    pub fn of(pin: Option<&str>) -> Self {
        pin.map_or(Self::Authorities, |pin| Self::Pin(pin.into()))
    }
}

pub fn provider() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "the other provider costs minutes of build time and a slow start"
    )]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn algorithms() -> WebPkiSupportedAlgorithms {
    provider().signature_verification_algorithms
}

fn built_in_roots() -> RootCertStore {
    webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect()
}

/// Why the system's authorities, or those that the variables name, cannot all be read.
pub fn unreadable_roots() -> Option<String> {
    let loaded = rustls_native_certs::load_native_certs();
    let none = || loaded.certs.is_empty().then(|| "no PEM certificate was found".into());
    loaded.errors.first().map(ToString::to_string).or_else(none)
}

/// The system's authorities are read again after each refusal, so a running daemon learns of a new
/// one.
fn verify_chain(
    certificate: &ParsedCertificate,
    intermediates: &[CertificateDer],
    now: UnixTime,
) -> Result<(), rustls::Error> {
    let verify = |roots: &RootCertStore| {
        let algorithms = algorithms().all;
        verify_server_cert_signed_by_trust_anchor(
            certificate,
            roots,
            intermediates,
            now,
            algorithms,
        )
    };
    let mut roots = ROOTS.lock().unwrap_or_else(PoisonError::into_inner);
    verify(&roots).or_else(|_| {
        *roots = built_in_roots();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        verify(&roots)
    })
}

#[derive(Debug)]
pub struct Verifier(pub Trust);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let certificate = ParsedCertificate::try_from(certificate)?;
        let pin = || rookery_protocol::address::pin(&certificate.subject_public_key_info());
        match &self.0 {
            Trust::Authorities => {
                verify_chain(&certificate, intermediates, now)?;
                verify_server_name(&certificate, name)?;
            }
            Trust::Pin(hash) if *hash != pin() => return Err(NOT_PINNED.into()),
            Trust::Pin(_) | Trust::Anyone => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &algorithms())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        algorithms().supported_schemes()
    }
}
