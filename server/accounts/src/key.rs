//! An installation's signing keys. They are kept in the database, so that its servers share them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, Signature, UnparsedPublicKey};
use rookery_common::error::{Error, Result};
use rookery_common::ids::random;
use rookery_db::Db;

pub struct SigningKey {
    for_tokens: Vec<u8>,
    for_rotation: Ed25519KeyPair,
    /// The public halves of this one and of those that a restore has lost.
    rotation_keys: Vec<Vec<u8>>,
    /// The key that devices get at enrollment.
    for_address: Ed25519KeyPair,
    /// Where old backups hold that key, the one that devices move on to.
    successor: Option<Ed25519KeyPair>,
}

fn derive(purpose: &str, secret: &[u8]) -> Result<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&blake3::derive_key(purpose, secret))
        .map_err(Error::internal)
}

impl SigningKey {
    /// Makes the keys that the database lacks.
    pub async fn load(db: &Db) -> Result<Self> {
        let load = sqlx::query_as(
            "update instance set signing_key = coalesce(signing_key, $1), token_key = coalesce(token_key, $2)
             returning signing_key, former_signing_key, token_key",
        );
        let load = load.bind(random::<32>()?).bind(random::<32>()?);
        let (secret, former, for_tokens): (Vec<u8>, Option<Vec<u8>>, Vec<u8>) =
            load.fetch_one(db.outside_tenants()).await?;
        // From the key that no backup holds, since a signed credential signs its device in.
        let for_rotation = derive("rookery rotation", &for_tokens)?;
        let present = derive("rookery address", &secret)?;
        let (for_address, successor) = match former {
            Some(former) => (derive("rookery address", &former)?, Some(present)),
            None => (present, None),
        };
        let publish = sqlx::query_scalar(
            "update instance set public_key = $1, rotation_keys = array_append(array_remove(rotation_keys, $2), $2)
             returning rotation_keys",
        );
        let rotation_keys = publish
            .bind(STANDARD.encode(for_address.public_key()))
            .bind(for_rotation.public_key().as_ref())
            .fetch_one(db.outside_tenants())
            .await?;
        Ok(Self { for_tokens, for_rotation, rotation_keys, for_address, successor })
    }

    pub(super) fn for_tokens(&self) -> &[u8] {
        &self.for_tokens
    }

    pub(super) fn sign_rotation(&self, credential: &[u8]) -> Signature {
        self.for_rotation.sign(credential)
    }

    pub(super) fn verify_rotation(&self, credential: &[u8], signature: &[u8]) -> bool {
        let mut keys = self.rotation_keys.iter().map(|key| UnparsedPublicKey::new(&ED25519, key));
        keys.any(|key| key.verify(credential, signature).is_ok())
    }

    pub fn sign_address(&self, text: &[u8]) -> String {
        STANDARD.encode(self.for_address.sign(text))
    }

    /// The successor's public key, and its signature.
    pub fn sign_address_as_successor(&self, text: &[u8]) -> Option<(String, String)> {
        let successor = self.successor.as_ref()?;
        Some((STANDARD.encode(successor.public_key()), STANDARD.encode(successor.sign(text))))
    }

    /// The newest key by which a device can know this server.
    pub fn public_key(&self) -> String {
        STANDARD.encode(self.successor.as_ref().unwrap_or(&self.for_address).public_key())
    }
}
