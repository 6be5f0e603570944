//! The uploader's releases that a server offers.

use serde::{Deserialize, Serialize};

pub const CHECKSUMS: &str = "SHA256SUMS";
/// ECDSA over P-256 and SHA-256, in DER, which every `openssl` can check.
pub const SIGNATURE: &str = "SHA256SUMS.sig";

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Releases {
    /// Oldest first.
    pub versions: Vec<String>,
    /// The newest that is not newer than the server.
    pub current: Option<String>,
    /// The public key that signs them, in PEM.
    pub key: String,
}
