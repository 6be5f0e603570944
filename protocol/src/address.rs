//! The signed address by which a device follows its server to a new URL or certificate.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Where the server is to be reached, in its own word.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SignedAddress {
    pub url: String,
    /// Null where an authority vouches for the certificate.
    pub pin: Option<String>,
    /// Ed25519 under the enrollment's `server_key`, in base64, of the JSON array
    /// `["rookery address", nonce, url, pin]`.
    pub signature: String,
    /// Present if the server has a newer key than the enrollment's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub successor: Option<Successor>,
}

/// The key that replaces one which old backups hold. A device that has it trusts no other.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Successor {
    pub key: String,
    /// Of the address, under `key`.
    pub signature: String,
    /// Of `["rookery successor", nonce, key]`, under the enrollment's `server_key`.
    pub endorsement: String,
}

pub fn endorsement_payload(nonce: &str, key: &str) -> Vec<u8> {
    serde_json::to_vec(&("rookery successor", nonce, key)).unwrap_or_default()
}

pub fn address_payload(nonce: &str, url: &str, pin: Option<&str>) -> Vec<u8> {
    serde_json::to_vec(&("rookery address", nonce, url, pin)).unwrap_or_default()
}

/// The SHA-256 of a certificate's public key in DER, as curl's `--pinnedpubkey` takes it.
pub fn pin(public_key: &[u8]) -> String {
    STANDARD.encode(Sha256::digest(public_key))
}
