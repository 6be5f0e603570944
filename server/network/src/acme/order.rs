//! Orders one certificate: registers an account, answers the challenge and downloads the chain.

use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, ChallengeType, Error as Protocol, Identifier, NewAccount,
    NewOrder, Order, OrderStatus, RetryPolicy,
};
use rcgen::{CertificateParams, DistinguishedName, KeyPair};
use rookery_common::error::Error;

use super::failure::Failure;
use super::options::Authority;
use super::store::{Issued, Store};

const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(120));

pub async fn place(authority: &Authority, store: &Store) -> Result<Issued, Failure> {
    let account = account(authority, store).await?;
    let names = [Identifier::Dns(authority.name.clone())];
    let mut order = account.new_order(&NewOrder::new(&names)).await?;
    accept_challenge(&mut order, store).await?;
    if order.poll_ready(&POLLING).await? != OrderStatus::Ready {
        return Err(why_invalid(&mut order).await?);
    }

    let key = KeyPair::generate().map_err(Error::internal)?;
    let mut request = CertificateParams::new([authority.name.clone()]).map_err(Error::internal)?;
    request.distinguished_name = DistinguishedName::new();
    order.finalize_csr(request.serialize_request(&key).map_err(Error::internal)?.der()).await?;
    Ok(Issued { chain: order.poll_certificate(&POLLING).await?, key: key.serialize_der() })
}

async fn account(authority: &Authority, store: &Store) -> Result<Account, Failure> {
    let builder = Account::builder_with_http(Box::new(authority.client.clone()));
    let contact = authority.contact.as_deref();
    if let Some(Ok(credentials)) = store.account().await?.as_deref().map(serde_json::from_str) {
        let account = builder.from_credentials(credentials).await?;
        if contact.is_some() {
            account.update_contacts(contact.as_slice()).await?;
        }
        return Ok(account);
    }
    let new = NewAccount {
        contact: contact.as_slice(),
        terms_of_service_agreed: true,
        only_return_existing: false,
    };
    let (account, credentials) = builder.create(&new, authority.directory.clone(), None).await?;
    store.set_account(Some(&serde_json::to_string(&credentials).map_err(Error::internal)?)).await?;
    Ok(account)
}

async fn accept_challenge(order: &mut Order, store: &Store) -> Result<(), Failure> {
    let mut authorizations = order.authorizations();
    while let Some(mut authorization) = authorizations.next().await.transpose()? {
        // An authority remembers a recent validation.
        if authorization.status == AuthorizationStatus::Pending {
            let challenge = authorization.challenge(ChallengeType::TlsAlpn01);
            let mut challenge = challenge.ok_or(Protocol::Unsupported("TLS-ALPN-01"))?;
            let digest = challenge.key_authorization().digest().as_ref().to_vec();
            store.set_challenge(&digest).await?;
            challenge.set_ready().await?;
        }
    }
    Ok(())
}

/// An invalid order may give no reason, where its challenge does.
async fn why_invalid(order: &mut Order) -> Result<Failure, Protocol> {
    let mut authorizations = order.authorizations();
    while let Some(mut authorization) = authorizations.next().await.transpose()? {
        let challenges = &authorization.refresh().await?.challenges;
        if let Some(problem) = challenges.iter().find_map(|challenge| challenge.error.clone()) {
            return Ok(Protocol::Api(problem).into());
        }
    }
    Ok(Failure::Validation)
}
