//! A certificate from an ACME authority, shared by all servers through the database.

mod client;
mod expiry;
mod failure;
mod options;
mod order;
mod store;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use jiff::Timestamp;
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rookery_common::error::{Error, Result};
use rookery_db::Db;
use rustls::ServerConfig;

use self::failure::Failure;
use self::options::Authority;
pub use self::options::Options;
use self::store::{Issued, Store};
use crate::tls::Certificate;

/// The ALPN protocol by which an authority asks for the challenge's answer (RFC 8737).
pub const CHALLENGE_PROTOCOL: &[u8] = b"acme-tls/1";
const ORDER_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Acme {
    authority: Authority,
    store: Store,
    /// The chain being served, and the configuration that serves it.
    served: RwLock<Option<(String, Arc<ServerConfig>)>>,
}

impl Acme {
    pub(crate) async fn open(authority: Authority, db: &Db) -> Result<Self> {
        let store = Store::open(db, &authority).await?;
        let acme = Self { authority, store, served: RwLock::default() };
        acme.serve_stored().await?;
        if acme.config().is_none() {
            let name = &acme.authority.name;
            tracing::info!("connections are refused until a certificate for {name} is issued");
        }
        Ok(acme)
    }

    pub(crate) fn config(&self) -> Option<Arc<ServerConfig>> {
        let served = self.served.read().unwrap_or_else(PoisonError::into_inner);
        served.as_ref().map(|(_, config)| config.clone())
    }

    /// Answers the challenge under way, whichever server placed the order.
    pub(crate) async fn challenge_config(&self) -> Result<Option<Arc<ServerConfig>>> {
        let Some(digest) = self.store.challenge().await? else { return Ok(None) };
        let Ok(digest) = <[u8; 32]>::try_from(digest) else {
            return Err(Error::Damaged("the ACME challenge is no SHA-256 digest".into()));
        };
        let mut request =
            CertificateParams::new([self.authority.name.clone()]).map_err(Error::internal)?;
        request.custom_extensions.push(CustomExtension::new_acme_identifier(&digest));
        let key = KeyPair::generate().map_err(Error::internal)?;
        let answer = request.self_signed(&key).map_err(Error::internal)?;
        let answer = Certificate::new(vec![answer.into()], key.serialize_der());
        answer.challenge_config(CHALLENGE_PROTOCOL).map(Some)
    }

    /// Orders a certificate if one is due and no other server is at it, and serves the newest.
    pub async fn renew_if_due(&self) -> Result<()> {
        if let Some(_lock) = self.store.lock_if_due().await? {
            let ordering = order::place(&self.authority, &self.store);
            match tokio::time::timeout(ORDER_TIMEOUT, ordering).await {
                Ok(Ok(issued)) => self.save(&issued).await?,
                Ok(Err(failure)) => self.postpone(&failure).await?,
                Err(_) => self.postpone(&instant_acme::Error::Timeout(None).into()).await?,
            }
        }
        self.serve_stored().await
    }

    async fn save(&self, issued: &Issued) -> Result<()> {
        let validity = match remaining_validity(issued) {
            Ok(validity) => validity,
            Err(failure) => return self.postpone(&failure).await,
        };
        self.store.set_issued(issued, validity * 2 / 3).await?;
        tracing::info!("obtained a certificate for {}", self.authority.name);
        Ok(())
    }

    async fn postpone(&self, failure: &Failure) -> Result<()> {
        if failure.is_account_lost() {
            self.store.set_account(None).await?;
        }
        let wait = retry_delay(self.store.failures().await?);
        self.store.postpone(wait).await?;
        let Authority { name, directory, .. } = &self.authority;
        tracing::error!(
            "no certificate for {name} from {directory}: {failure}; hint: {}; trying again in {} s",
            failure.hint(),
            wait.as_secs()
        );
        Ok(())
    }

    async fn serve_stored(&self) -> Result<()> {
        let Some(issued) = self.store.issued().await? else { return Ok(()) };
        let mut served = self.served.write().unwrap_or_else(PoisonError::into_inner);
        if served.as_ref().is_none_or(|(chain, _)| *chain != issued.chain) {
            let config = issued.certificate()?.config()?;
            *served = Some((issued.chain, config));
        }
        Ok(())
    }
}

/// Also checks that it can be served, so that a bad certificate never replaces a good one.
fn remaining_validity(issued: &Issued) -> Result<Duration, Failure> {
    let certificate = issued.certificate().map_err(Failure::unusable)?;
    let expiry = expiry::of(certificate.leaf()).map_err(Failure::unusable)?;
    certificate.config().map_err(Failure::unusable)?;
    Duration::try_from(expiry.duration_since(Timestamp::now()))
        .map_err(|_| Failure::unusable(format!("it expired at {expiry}")))
}

/// Grows fast, because authorities allow only a few failed validations an hour.
fn retry_delay(earlier_failures: u32) -> Duration {
    Duration::from_secs((15 * 4u64.pow(earlier_failures.min(4))).min(3600))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_to_an_hour() {
        let waits = [0, 1, 2, 3, 4, u32::MAX].map(|failures| retry_delay(failures).as_secs());
        assert_eq!(waits, [15, 60, 240, 960, 3600, 3600]);
    }
}
