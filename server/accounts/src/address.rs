//! How devices reach this server, and know it.

use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::address::{SignedAddress, Successor, endorsed_text, signed_text};
use rookery_protocol::identity::EnrollToken;

use crate::SigningKey;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7665";

pub struct Address {
    pub url: String,
    pub pin: Option<String>,
    pub has_releases: bool,
    /// The operator gave the URL, so devices are to follow it.
    pub is_public: bool,
}

impl Address {
    /// That of the last `up`, for the commands that print tokens.
    pub async fn recorded(db: &Db) -> Result<Self> {
        let query = sqlx::query_as("select public_url, pin, has_releases from instance");
        let (url, pin, has_releases): (Option<String>, _, _) =
            query.fetch_one(db.outside_tenants()).await?;
        let url = url.unwrap_or_else(|| format!("http://{DEFAULT_LISTEN}"));
        Ok(Self { url, pin, has_releases, is_public: false })
    }

    pub async fn record(&self, db: &Db) -> Result<()> {
        let record =
            sqlx::query("update instance set public_url = $1, pin = $2, has_releases = $3");
        record
            .bind(&self.url)
            .bind(&self.pin)
            .bind(self.has_releases)
            .execute(db.outside_tenants())
            .await?;
        Ok(())
    }

    pub fn token(&self, secret: String) -> EnrollToken {
        EnrollToken { url: self.url.clone(), pin: self.pin.clone(), secret }
    }

    pub fn signed(&self, key: &SigningKey, nonce: &str) -> SignedAddress {
        let text = signed_text(nonce, &self.url, self.pin.as_deref());
        let successor = key.sign_address_as_successor(&text).map(|(next, signature)| Successor {
            endorsement: key.sign_address(&endorsed_text(nonce, &next)),
            key: next,
            signature,
        });
        let signature = key.sign_address(&text);
        SignedAddress { url: self.url.clone(), pin: self.pin.clone(), signature, successor }
    }
}

/// Not a pipe, so that the script can ask for a password.
pub fn install_line(address: &Address, token: &str) -> String {
    let trust = address.pin.as_ref().map(|pin| format!(" -k --pinnedpubkey sha256//{pin}"));
    let trust = trust.unwrap_or_default();
    let url = &address.url;
    format!(r#"sh -c "$(curl -fgsS{trust} '{url}/install.sh' || echo exit 1)" install {token}"#)
}
