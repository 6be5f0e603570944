//! An installation's signing keys. They are kept in the database, so that its servers share them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, Signature, UnparsedPublicKey};
use rookery_common::error::{Error, Result};
use rookery_common::ids::random;
use rookery_db::{Db, instance};

pub struct SigningKey {
    for_tokens: Vec<u8>,
    for_rotation: Ed25519KeyPair,
    /// The public keys of `for_rotation` and of its predecessors, which a restore has lost.
    rotation_keys: Vec<Vec<u8>>,
    /// The key that devices get at enrollment.
    for_address: Ed25519KeyPair,
    /// The key that devices move to, when `for_address` is exposed in old backups.
    successor: Option<Ed25519KeyPair>,
}

fn derive(purpose: &str, secret: &[u8]) -> Result<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&blake3::derive_key(purpose, secret))
        .map_err(Error::internal)
}

impl SigningKey {
    /// Loads the keys, and generates those that the database lacks.
    pub async fn load(db: &Db) -> Result<Self> {
        let secrets = instance::get_or_set_secrets(db, &random::<32>()?, &random::<32>()?).await?;
        let for_tokens = secrets.token_key;
        // A signed credential authenticates its device, so this uses the key that no backup holds.
        let for_rotation = derive("rookery rotation", &for_tokens)?;
        let current = derive("rookery address", &secrets.signing_key)?;
        let (for_address, successor) = match secrets.former_signing_key {
            Some(former) => (derive("rookery address", &former)?, Some(current)),
            None => (current, None),
        };
        let public_key = STANDARD.encode(for_address.public_key());
        let rotation_keys =
            instance::publish_keys(db, &public_key, for_rotation.public_key().as_ref()).await?;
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

    pub(crate) fn sign_address(&self, text: &[u8]) -> String {
        STANDARD.encode(self.for_address.sign(text))
    }

    /// The successor's public key, and its signature.
    pub(crate) fn sign_address_as_successor(&self, text: &[u8]) -> Option<(String, String)> {
        let successor = self.successor.as_ref()?;
        Some((STANDARD.encode(successor.public_key()), STANDARD.encode(successor.sign(text))))
    }

    /// The newest key by which a device can know this server.
    pub fn public_key(&self) -> String {
        STANDARD.encode(self.successor.as_ref().unwrap_or(&self.for_address).public_key())
    }
}
