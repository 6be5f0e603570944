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
pub(super) struct Entry {
    pub table: String,
    pub key: Value,
    /// Empty if they were deleted.
    pub rows: Vec<Value>,
    pub recorded_at: Timestamp,
}

/// The changes that one flush wrote.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    pub recorded_at: Timestamp,
    pub entries: Vec<Entry>,
}

/// Several notes as one, with only the latest entry for each key.
pub(super) struct Merged {
    pub note: Note,
    /// Some of them were missing or damaged.
    pub has_gaps: bool,
}

pub struct AccessRecord<'a> {
    store: &'a Store,
    cipher: Cipher,
    /// It is named after the key, which a restore replaces when it starts a new record.
    folder: String,
}

impl<'a> AccessRecord<'a> {
    pub async fn open(db: &Db, store: &'a Store) -> Result<Self> {
        let query = sqlx::query_scalar!("select record_key from instance");
        let secret = query.fetch_one(db.outside_tenants()).await?;
        let cipher = Cipher::new("rookery access record key", &secret)?;
        let id = blake3::Hash::from(blake3::derive_key("rookery access record id", &secret));
        let folder = format!("{FOLDER}/{}", &id.to_hex()[..16]);
        Ok(Self { store, cipher, folder })
    }

    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.store.names(&self.folder).await?.is_empty())
    }

    pub(super) async fn put(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let encrypted = self.cipher.encrypt(value)?;
        self.store.put(&format!("{}/{name}", self.folder), encrypted.into()).await
    }

    /// `None` if it is missing or damaged.
    pub(super) async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let encrypted = self.store.get(&format!("{}/{name}", self.folder)).await?;
        Ok(encrypted.and_then(|encrypted| self.cipher.decrypt(&encrypted)))
    }

    pub(super) async fn delete(&self, name: &str) -> Result<()> {
        self.store.delete(&format!("{}/{name}", self.folder)).await
    }

    pub(super) async fn add(&self, org: OrgId, note: &Note) -> Result<()> {
        self.put(&format!("{org}/{}", Uuid::new_v4()), note).await
    }

    /// The names of an organization's notes, in no useful order.
    pub(super) async fn names(&self, org: OrgId) -> Result<Vec<String>> {
        let paths = self.store.names(&format!("{}/{org}", self.folder)).await?;
        Ok(paths
            .iter()
            .filter_map(|path| path.get(self.folder.len() + 1..))
            .map(Into::into)
            .collect())
    }

    pub(super) async fn merge(&self, names: &[String]) -> Result<Merged> {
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
