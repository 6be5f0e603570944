//! Authenticated encryption of small values, as JSON.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::ids::random;

pub struct Cipher(LessSafeKey);

impl Cipher {
    /// Derives a key from `secret`. Each `purpose` gets a different key.
    pub fn new(purpose: &str, secret: &[u8]) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &blake3::derive_key(purpose, secret));
        Ok(Self(LessSafeKey::new(key.map_err(Error::internal)?)))
    }

    pub fn encrypt(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_LEN>()?;
        let mut bytes = serde_json::to_vec(value).map_err(Error::internal)?;
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .map_err(Error::internal)?;
        Ok([&nonce[..], &bytes].concat())
    }

    /// Returns `None` if the value was encrypted with another key, or has been changed.
    pub fn decrypt<T: DeserializeOwned>(&self, encrypted: &[u8]) -> Option<T> {
        let (nonce, bytes) = encrypted.split_first_chunk()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let mut bytes = bytes.to_vec();
        serde_json::from_slice(self.0.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?).ok()
    }
}
