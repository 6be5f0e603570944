//! The certificate that the server presents.

use std::path::Path;
use std::sync::Arc;

use rookery_common::error::{Error, Result};
use rookery_common::http::tls_provider;
use rookery_db::{Db, instance};
use rookery_protocol::Code;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ParsedCertificate, WantsServerCert};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ConfigBuilder, ServerConfig};

pub struct Certificate {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

fn unusable(what: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
    Code::BadConfiguration
        .because(
            format!("{what} is unusable: {cause}"),
            "give a PEM chain, and the PEM key that goes with it",
        )
        .into()
}

impl Certificate {
    pub fn new(chain: Vec<CertificateDer<'static>>, pkcs8_key: Vec<u8>) -> Self {
        Self { chain, key: PrivateKeyDer::Pkcs8(pkcs8_key.into()) }
    }

    pub fn from_files(chain: &Path, key: &Path) -> Result<Self> {
        let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
        Ok(Self {
            chain: certificates.map_err(|cause| unusable(chain.display(), cause))?,
            key: PrivateKeyDer::from_pem_file(key)
                .map_err(|cause| unusable(key.display(), cause))?,
        })
    }

    /// Returns a certificate that is made once and kept in the database, so that every server has
    /// the same pin.
    pub async fn self_signed(db: &Db) -> Result<Self> {
        let made =
            rcgen::generate_simple_self_signed(["rookery".into()]).map_err(Error::internal)?;
        let key = made.signing_key.serialize_der();
        let stored = instance::get_or_set_certificate(db, made.cert.der(), &key).await?;
        Ok(Self::new(vec![stored.certificate.into()], stored.key))
    }

    /// The server's own certificate, in DER.
    pub fn leaf(&self) -> &[u8] {
        self.chain.first().map_or(&[], |leaf| leaf)
    }

    pub fn pin(&self) -> Result<String> {
        let leaf = CertificateDer::from(self.leaf());
        let parsed = ParsedCertificate::try_from(&leaf)
            .map_err(|cause| unusable("the certificate", cause))?;
        Ok(rookery_protocol::address::pin(&parsed.subject_public_key_info()))
    }

    pub fn config(self) -> Result<Arc<ServerConfig>> {
        let config = builder()?.with_single_cert(self.chain, self.key);
        Ok(Arc::new(config.map_err(|cause| unusable("the certificate", cause))?))
    }

    /// Skips the checks of `config`, which refuse a challenge's critical extension.
    pub fn challenge_config(self, protocol: &[u8]) -> Result<Arc<ServerConfig>> {
        let key =
            tls_provider().key_provider.load_private_key(self.key).map_err(Error::internal)?;
        let answer = SingleCertAndKey::from(CertifiedKey::new(self.chain, key));
        let mut config = builder()?.with_cert_resolver(Arc::new(answer));
        config.alpn_protocols = vec![protocol.into()];
        Ok(Arc::new(config))
    }
}

fn builder() -> Result<ConfigBuilder<ServerConfig, WantsServerCert>> {
    let builder = ServerConfig::builder_with_provider(tls_provider());
    Ok(builder
        .with_safe_default_protocol_versions()
        .map_err(Error::internal)?
        .with_no_client_auth())
}
