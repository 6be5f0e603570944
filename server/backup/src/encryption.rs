//! Encrypts a backup's files with age. Making a backup takes only public keys.

use std::io::{Read, Write};
use std::path::PathBuf;

use age::{Decryptor, Encryptor, Identity, IdentityFile, Recipient, pq};
use rookery_common::error::{Error, Result};
use rookery_protocol::Code;

pub struct Recipients {
    keys: Vec<Box<dyn Recipient + Send + Sync>>,
    /// Sorted, one on each line.
    pub list: String,
}

impl Recipients {
    /// `None` if none is given.
    pub fn parse(given: &[String]) -> Result<Option<Self>> {
        let mut names: Vec<String> = given.iter().map(|name| name.trim().to_lowercase()).collect();
        names.sort();
        names.dedup();
        let keys = names.iter().map(|name| recipient(name)).collect::<Result<Vec<_>>>()?;
        Ok((!keys.is_empty()).then(|| Self { keys, list: names.join("\n") + "\n" }))
    }

    pub fn encrypt(&self, plain: &[u8]) -> Result<Vec<u8>> {
        let keys = self.keys.iter().map(|key| key.as_ref() as &dyn Recipient);
        let encryptor = Encryptor::with_recipients(keys).map_err(|error| {
            let detail = format!("those recipients cannot be used together: {error}");
            Code::BadRequest.because(detail, "give keys of one kind")
        })?;
        let encrypted = encryptor.wrap_output(Vec::new()).and_then(|mut writer| {
            writer.write_all(plain)?;
            writer.finish()
        });
        encrypted.map_err(Error::io("encrypting"))
    }
}

fn recipient(name: &str) -> Result<Box<dyn Recipient + Send + Sync>> {
    #[expect(deprecated, reason = "it is the kind that `age-keygen` makes by default")]
    if let Ok(key) = name.parse::<age::x25519::Recipient>() {
        return Ok(Box::new(key));
    }
    // The value is not repeated, since it may be a secret key given by mistake.
    let unusable = |_| {
        let hint = "give the public key that `age-keygen` prints, which starts with `age1`";
        Code::BadRequest.because("`--encrypt-to` is not an age recipient", hint)
    };
    Ok(Box::new(name.parse::<pq::Recipient>().map_err(unusable)?))
}

#[derive(Default)]
pub struct Identities(Vec<Box<dyn Identity + Send + Sync>>);

impl Identities {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let mut identities = Vec::new();
        for path in files {
            let unusable = |cause: String| {
                let detail = format!("the identity file {} is unusable: {cause}", path.display());
                Code::BadConfiguration.because(detail, "give the file that `age-keygen` wrote")
            };
            let file = IdentityFile::from_file(path.display().to_string())
                .map_err(|error| unusable(error.to_string()))?;
            identities.extend(file.into_identities().map_err(|error| unusable(error.to_string()))?);
        }
        Ok(Self(identities))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if it is damaged, or is for other keys.
    pub fn decrypt(&self, encrypted: &[u8]) -> Option<Vec<u8>> {
        let identities = self.0.iter().map(|identity| identity.as_ref() as &dyn Identity);
        let mut reader = Decryptor::new_buffered(encrypted).ok()?.decrypt(identities).ok()?;
        let mut plain = Vec::new();
        reader.read_to_end(&mut plain).ok().map(|_| plain)
    }
}
