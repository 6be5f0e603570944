//! Decides whether a provider has verified the address in a token. Each vendor says so differently.

use serde::Deserialize;
use serde_json::Value;

use super::remote::Vendor;

/// The tenant of every personal Microsoft account.
const MICROSOFT_CONSUMERS: &str = "9188040d-6c67-4c5b-b112-36a304b66dad";

/// A vendor's own claims are untyped, because another provider may use their names for anything.
#[derive(Deserialize)]
pub struct EmailClaims {
    pub email: Option<String>,
    /// Some providers write it as a string.
    #[serde(default)]
    pub email_verified: Value,
    /// Google: the account's Workspace domain.
    #[serde(default)]
    pub hd: Value,
    /// Entra ID: the tenant, where a guest comes from, and whether the address's domain is verified.
    #[serde(default)]
    tid: Value,
    #[serde(default)]
    idp: Value,
    #[serde(default)]
    xms_edov: Value,
    preferred_username: Option<String>,
}

impl EmailClaims {
    /// An Entra ID user without a mailbox has only a principal name, which has the form of an address.
    pub fn address(&self, issuer: &str) -> Option<&str> {
        let principal =
            || self.preferred_username.as_deref().filter(|_| self.is_tenant_member(issuer));
        self.email.as_deref().filter(|email| !email.is_empty()).or_else(principal)
    }

    /// Entra ID's user info adds nothing to its token.
    pub fn are_incomplete(&self, issuer: &str) -> bool {
        self.tenant(issuer).is_none() && (self.email.is_none() || self.email_verified.is_null())
    }

    pub fn is_verified(&self, issuer: &str, vendor: Vendor) -> bool {
        if vendor == Vendor::Google {
            // Anyone can open a Google account under an outside address, and keep it after losing the address.
            let domain = self
                .email
                .as_deref()
                .and_then(|email| email.rsplit_once('@'))
                .map(|(_, domain)| domain);
            let hosted = self.hd.as_str().unwrap_or("gmail.com");
            return is_true(&self.email_verified)
                && domain.is_some_and(|domain| domain.eq_ignore_ascii_case(hosted));
        }
        match (&self.email_verified, &self.xms_edov) {
            (Value::Null, Value::Null) => self.is_tenant_member(issuer),
            (Value::Null, is_domain_verified) => is_true(is_domain_verified),
            (is_verified, _) => is_true(is_verified),
        }
    }

    fn tenant(&self, issuer: &str) -> Option<&str> {
        self.tid
            .as_str()
            .filter(|tenant| !tenant.is_empty() && issuer.split('/').any(|part| part == *tenant))
    }

    /// Any tenant's admin can give a user any address. So one counts only if the organization's own
    /// tenant holds the account: not a guest's, and not a personal one.
    fn is_tenant_member(&self, issuer: &str) -> bool {
        self.tenant(issuer).is_some_and(|tenant| {
            let is_at_home =
                self.idp.as_str().is_none_or(|idp| idp.split('/').any(|part| part == tenant));
            is_at_home && tenant != MICROSOFT_CONSUMERS
        })
    }
}

fn is_true(claim: &Value) -> bool {
    *claim == true || *claim == "true"
}
