//! The stored settings with which this server is a client of an organization's provider.

use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_protocol::oidc::ProviderChange;
use rookery_protocol::{Code, Problem};

use super::callback::Callback;
use super::trial;
use crate::audit::{Action, Actor};

/// This holds the client secret, so it implements neither `Debug` nor `Serialize`.
pub(super) struct Client {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub is_required: bool,
    pub trusts_email: bool,
    pub hosted_domain: Option<String>,
    pub callback: Callback,
}

impl Client {
    /// Loads the settings, which then cannot change until the transaction ends.
    pub async fn find(tx: &mut TenantTx) -> Result<Option<Self>> {
        let client = sqlx::query_as!(
            Self,
            r#"select issuer, client_id, client_secret, is_required, trusts_email, hosted_domain,
                   callback as "callback: Callback"
               from oidc_providers where org_id = current_org()
               for share"#,
        );
        Ok(client.fetch_optional(tx.conn()).await?)
    }

    /// Does the same as `find`, but refuses an organization that has no provider.
    pub async fn load(tx: &mut TenantTx) -> Result<Self> {
        Ok(Self::find(tx).await?.ok_or_else(not_configured)?)
    }

    /// Applies an admin's change to the old settings, if there are any.
    pub fn changed(change: ProviderChange, old: Option<&Self>) -> Result<Self, Problem> {
        let issuer = change.issuer.trim().to_owned();
        let client_id = change.client_id.trim().to_owned();
        let kept = old.and_then(|old| old.client_secret.clone());
        // Otherwise an admin could read the secret, by having it sent to a server of their own.
        if change.client_secret.is_none()
            && kept.is_some()
            && old.is_some_and(|old| old.issuer != issuer)
        {
            let hint = "give the new issuer's client secret";
            return Err(
                Code::BadRequest.because("the stored secret belongs to another issuer", hint)
            );
        }
        let registered = old.filter(|old| old.issuer == issuer && old.client_id == client_id);
        Ok(Self {
            callback: registered.map_or(Callback::Own, |old| old.callback),
            issuer,
            client_id,
            client_secret: change.client_secret.or(kept).filter(|secret| !secret.is_empty()),
            is_required: change.required,
            trusts_email: change.trust_email,
            hosted_domain: change
                .hosted_domain
                .map(|domain| domain.trim().to_lowercase())
                .filter(|domain| !domain.is_empty()),
        })
    }

    /// Whether a sign-in that worked with one shows that the other works.
    pub fn signs_in_as(&self, other: &Self) -> bool {
        self.has_same_registration(other)
            && self.client_secret == other.client_secret
            && self.trusts_email == other.trusts_email
            && self.hosted_domain == other.hosted_domain
    }

    fn has_same_registration(&self, other: &Self) -> bool {
        self.issuer == other.issuer && self.client_id == other.client_id
    }

    /// Puts these settings into effect. The caller must hold the policy's exclusive lock.
    pub async fn install(&self, tx: &mut TenantTx, by: Actor, is_pairwise: bool) -> Result<()> {
        let old = Self::find(tx).await?;
        sqlx::query!(
            "insert into oidc_providers
                 (issuer, client_id, client_secret, is_required, trusts_email, hosted_domain, callback)
             values ($1, $2, $3, $4, $5, $6, $7)
             on conflict (org_id) do update
             set issuer = $1, client_id = $2, client_secret = $3, is_required = $4, trusts_email = $5,
                 hosted_domain = $6, callback = $7",
            self.issuer,
            self.client_id,
            self.client_secret,
            self.is_required,
            self.trusts_email,
            self.hosted_domain,
            self.callback as _,
        )
        .execute(tx.conn())
        .await?;
        trial::discard(tx).await?;
        // Required settings have passed a trial, so a new secret alone need not end anyone's login.
        let is_same_client = old.as_ref().is_some_and(|old| old.has_same_registration(self));
        let is_unchanged = old.as_ref().is_some_and(|old| old.signs_in_as(self));
        if !(is_unchanged || (is_same_client && self.is_required)) {
            invalidate_sign_ins(tx).await?;
        }
        if is_pairwise && !is_same_client {
            sqlx::query!(
                "delete from oidc_subjects where org_id = current_org() and issuer = $1",
                self.issuer
            )
            .execute(tx.conn())
            .await?;
        }
        if self.is_required {
            sqlx::query!(
                "delete from credentials
                 where org_id = current_org() and device_id is null and not is_from_provider",
            )
            .execute(tx.conn())
            .await?;
        }
        Action::SetProvider.by(by).about(self.described()).write(tx).await
    }

    /// Describes the settings for the audit log, without the secret.
    pub fn described(&self) -> String {
        serde_json::json!({
            "issuer": self.issuer,
            "client_id": self.client_id,
            "has_secret": self.client_secret.is_some(),
            "required": self.is_required,
            "trust_email": self.trusts_email,
            "hosted_domain": self.hosted_domain,
        })
        .to_string()
    }
}

pub(super) fn not_configured() -> Problem {
    Code::NotFound.because(
        "no organization of that name has single sign-on",
        "check the name, or use your password",
    )
}

/// Cancels the sign-ins under way, and stops counting existing logins as the provider's. They were
/// made with earlier settings, and so prove nothing about the next.
pub(super) async fn invalidate_sign_ins(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!(
        "with attempts as (delete from oidc_attempts where org_id = current_org()),
         unverified as (delete from oidc_unverified where org_id = current_org()),
         terminals as (delete from oidc_terminals where org_id = current_org())
         update credentials set is_from_provider = false, signed_in_at = null
         where org_id = current_org() and is_from_provider",
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
