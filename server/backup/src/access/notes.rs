//! The access record as it lies in the object store: encrypted notes. Their form is a stored format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rookery_archive::store::Store;
use rookery_common::cipher::Cipher;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

pub const FOLDER: &str = "access";

/// What the rows under one key were at one moment.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub table: String,
    pub key: Value,
    /// Empty if they were deleted.
    pub rows: Vec<Value>,
    pub recorded_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub recorded_at: Timestamp,
    pub entries: Vec<Entry>,
}

/// Several notes as one, with only the latest entry for each key.
pub struct Merged {
    pub note: Note,
    /// Some of them were missing or damaged.
    pub has_gaps: bool,
}

pub struct Record<'a> {
    store: &'a Store,
    cipher: Cipher,
    /// Named after the key, which a restore replaces when it starts a new record.
    folder: String,
}

impl<'a> Record<'a> {
    pub async fn open(db: &Db, store: &'a Store) -> Result<Self> {
        let query = sqlx::query_scalar("select record_key from instance");
        let secret: Vec<u8> = query.fetch_one(db.outside_tenants()).await?;
        let cipher = Cipher::new("rookery access record key", &secret)?;
        let id = blake3::Hash::from(blake3::derive_key("rookery access record id", &secret));
        let folder = format!("{FOLDER}/{}", &id.to_hex()[..16]);
        Ok(Self { store, cipher, folder })
    }

    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.store.names(&self.folder).await?.is_empty())
    }

    pub async fn put(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let encrypted = self.cipher.encrypt(value)?;
        self.store.put(&format!("{}/{name}", self.folder), encrypted.into()).await
    }

    /// `None` if it is missing or damaged.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let encrypted = self.store.get(&format!("{}/{name}", self.folder)).await?;
        Ok(encrypted.and_then(|encrypted| self.cipher.decrypt(&encrypted)))
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.store.delete(&format!("{}/{name}", self.folder)).await
    }

    pub async fn add(&self, org: OrgId, note: &Note) -> Result<()> {
        self.put(&format!("{org}/{}", Uuid::new_v4()), note).await
    }

    pub async fn names(&self, org: OrgId) -> Result<Vec<String>> {
        let paths = self.store.names(&format!("{}/{org}", self.folder)).await?;
        Ok(paths
            .iter()
            .filter_map(|path| path.get(self.folder.len() + 1..))
            .map(Into::into)
            .collect())
    }

    pub async fn merge(&self, names: &[String]) -> Result<Merged> {
        let mut latest: BTreeMap<(String, String), Entry> = BTreeMap::new();
        let mut recorded_at = Timestamp::UNIX_EPOCH;
        let mut has_gaps = false;
        for name in names {
            let Some(note) = self.get::<Note>(name).await? else {
                has_gaps = true;
                continue;
            };
            recorded_at = recorded_at.max(note.recorded_at);
            for entry in note.entries {
                let key = (entry.table.clone(), entry.key.to_string());
                if latest.get(&key).is_none_or(|known| known.recorded_at < entry.recorded_at) {
                    latest.insert(key, entry);
                }
            }
        }
        let note = Note { recorded_at, entries: latest.into_values().collect() };
        Ok(Merged { note, has_gaps })
    }
}
