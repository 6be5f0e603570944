//! The keys that encrypt masks.
//!
//! Whoever has a mask's hash can test guesses against it, so hashes are stored only encrypted. Half
//! of a key is in the database and half in the object store: a copy of just one of them opens nothing.

use std::collections::BTreeMap;

use rookery_archive::Objects;
use rookery_common::cipher::Cipher;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, random};
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use tokio::sync::OnceCell;
use uuid::Uuid;

/// The keys lie among the notes of erasures, so that a backup or a restore copies them too.
const FOLDER: &str = "erasures/mask-keys";

/// A process serves one installation, whose keys do not change while it runs.
static KEYS: OnceCell<Keys> = OnceCell::const_new();

/// The keys by name. There are several only after a restore has brought two object stores together.
pub struct Keys(BTreeMap<String, Cipher>);

/// Reads the keys once, and makes the first if there is none.
pub async fn load(db: &Db, objects: &Objects) -> Result<&'static Keys> {
    KEYS.get_or_try_init(async || {
        let store = objects.store().await?;
        let mut names = store.names(FOLDER).await?;
        if names.is_empty() {
            // Servers that start together must agree on one key, so look again under a lock.
            let mut tx = db.begin(OrgId(Uuid::nil())).await?;
            sqlx::query!("select from instance for update").execute(tx.conn()).await?;
            names = store.names(FOLDER).await?;
            if names.is_empty() {
                let name = format!("{FOLDER}/{}", Uuid::new_v4());
                store.put(&name, random::<32>()?.to_vec().into()).await?;
                names.push(name);
            }
        }
        let database_half = database_half(&mut db.begin(OrgId(Uuid::nil())).await?).await?;
        let mut keys = BTreeMap::new();
        for name in names {
            let store_half = store.get(&name).await?.unwrap_or_default();
            let secret = [&database_half[..], &store_half].concat();
            keys.insert(name, Cipher::new("rookery stored masks", &secret)?);
        }
        Ok(Keys(keys))
    })
    .await
}

/// Until they are loaded, nothing that may need a mask can be stored.
pub(crate) fn loaded() -> Result<&'static Keys> {
    KEYS.get().ok_or_else(|| {
        let detail = "the server has not yet read the key of its masks from the object store";
        Code::Unavailable.because(detail, "try again shortly").into()
    })
}

async fn database_half(tx: &mut TenantTx) -> Result<Vec<u8>> {
    Ok(sqlx::query_scalar!("select mask_secret from instance").fetch_one(tx.conn()).await?)
}

/// Tells whether two databases have the same half, without giving it away.
pub async fn database_fingerprint(tx: &mut TenantTx) -> Result<String> {
    Ok(blake3::hash(&database_half(tx).await?).to_string())
}

impl Keys {
    /// The key for new masks, and its name.
    pub(crate) fn current(&self) -> Result<(&String, &Cipher)> {
        self.0.first_key_value().ok_or_else(|| Error::internal("there is no key for masks"))
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Cipher> {
        self.0.get(name)
    }
}
