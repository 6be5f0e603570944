//! The certificate that the server presents.

use std::path::Path;
use std::sync::Arc;

use rookery_protocol::Code;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::db::Db;
use crate::error::{Error, Result};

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
    pub fn from_files(chain: &Path, key: &Path) -> Result<Self> {
        let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
        Ok(Self {
            chain: certificates.map_err(|cause| unusable(chain.display(), cause))?,
            key: PrivateKeyDer::from_pem_file(key)
                .map_err(|cause| unusable(key.display(), cause))?,
        })
    }

    /// Made once and kept in the database, so that every server and every restore has the same pin.
    pub async fn self_signed(db: &Db) -> Result<Self> {
        let made =
            rcgen::generate_simple_self_signed(["rookery".into()]).map_err(Error::internal)?;
        let keep = sqlx::query_as(
            "update instance set certificate = coalesce(certificate, $1), certificate_key = coalesce(certificate_key, $2)
             returning certificate, certificate_key",
        );
        let keep = keep.bind(made.cert.der().to_vec()).bind(made.signing_key.serialize_der());
        let (certificate, key): (Vec<u8>, Vec<u8>) = keep.fetch_one(db.outside_tenants()).await?;
        Ok(Self { chain: vec![certificate.into()], key: PrivateKeyDer::Pkcs8(key.into()) })
    }

    pub fn pin(&self) -> String {
        rookery_protocol::identity::pin(self.chain.first().map_or(&[], |own| own))
    }

    pub fn acceptor(self) -> Result<TlsAcceptor> {
        #[expect(deprecated, reason = "the other provider costs minutes of build time")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config
            .and_then(|config| config.with_no_client_auth().with_single_cert(self.chain, self.key));
        Ok(Arc::new(config.map_err(|cause| unusable("the certificate", cause))?).into())
    }
}
