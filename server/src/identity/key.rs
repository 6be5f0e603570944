//! The one secret of an installation. It is kept in the database, so its servers and backups share it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::db::Db;
use crate::error::{Error, Result};
use crate::ids::random;

pub struct SigningKey {
    secret: Vec<u8>,
    for_address: Ed25519KeyPair,
}

impl SigningKey {
    pub async fn load(db: &Db) -> Result<Self> {
        let load = sqlx::query_scalar(
            "update instance set signing_key = coalesce(signing_key, $1) returning signing_key",
        );
        let secret: Vec<u8> = load.bind(random::<32>()?).fetch_one(db.outside_tenants()).await?;
        let seed = blake3::derive_key("rookery address", &secret);
        let for_address = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(Error::internal)?;
        let publish = sqlx::query("update instance set public_key = $1");
        publish
            .bind(STANDARD.encode(for_address.public_key()))
            .execute(db.outside_tenants())
            .await?;
        Ok(Self { secret, for_address })
    }

    pub(super) fn for_tokens(&self) -> &[u8] {
        &self.secret
    }

    /// Compares in constant time.
    pub(super) fn seal(&self, credential: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&blake3::derive_key("rookery rotation", &self.secret), credential)
    }

    pub fn sign_address(&self, text: &[u8]) -> String {
        STANDARD.encode(self.for_address.sign(text))
    }
}
