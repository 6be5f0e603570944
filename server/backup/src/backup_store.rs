//! What a backup holds, and under which names.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::TryStreamExt;
use rookery_archive::store::Store;
use rookery_archive::{compress, objects};
use rookery_common::error::{Error, Result};
use rookery_protocol::Code;

use crate::encryption::{Identities, Recipients};
use crate::snapshot::{ENCRYPTED_FORMAT, Object, Part, Snapshot};

const OBJECTS: &str = "objects";
const PARTS: &str = "tables";
const SNAPSHOTS: &str = "snapshots";
/// Only an encrypted backup has it.
const RECIPIENTS: &str = "recipients.txt";
const ENCRYPTED: &str = ".age";

pub struct BackupStore {
    pub(crate) store: Store,
    recipients: Option<Recipients>,
    identities: Identities,
    /// Set if the backup is encrypted. Plain hashes of its parts would confirm a guess at them.
    hash_key: Option<[u8; 32]>,
}

impl BackupStore {
    /// `secret` must stay the same from one backup to the next, for them to share parts.
    pub(crate) fn for_writing(store: Store, recipients: Option<Recipients>, secret: &[u8]) -> Self {
        let hash_key =
            recipients.as_ref().map(|_| blake3::derive_key("rookery backup parts", secret));
        Self { store, recipients, identities: Identities::default(), hash_key }
    }

    /// Also returns the snapshot of that name, or else the latest, with its name.
    pub async fn for_reading(
        store: Store,
        identities: Identities,
        name: Option<&str>,
    ) -> Result<(Self, String, Snapshot)> {
        let mut backup = Self { store, recipients: None, identities, hash_key: None };
        let (name, snapshot) = backup.snapshot(name).await?;
        snapshot.require_tenants(&name)?;
        if let Some(encrypted) = &snapshot.hash_key {
            let key =
                STANDARD.decode(encrypted).ok().and_then(|key| backup.identities.decrypt(&key));
            let detail = match backup.identities.is_empty() {
                true => "the backup is encrypted",
                false => "the backup is encrypted to other keys than that identity",
            };
            let hint =
                format!("give `--identity FILE` the secret key of a recipient in its {RECIPIENTS}");
            let locked = || Code::BadConfiguration.because(detail, hint);
            backup.hash_key = Some(key.and_then(|key| key.try_into().ok()).ok_or_else(locked)?);
        }
        Ok((backup, name, snapshot))
    }

    pub(crate) fn is_encrypted(&self) -> bool {
        self.hash_key.is_some()
    }

    pub(crate) fn encrypted_hash_key(&self) -> Result<Option<String>> {
        let pair = self.recipients.as_ref().zip(self.hash_key);
        pair.map(|(recipients, key)| Ok(STANDARD.encode(recipients.encrypt(&key)?))).transpose()
    }

    /// Snapshots share files, so all snapshots of a backup must be encrypted to the same keys, or to none.
    pub(crate) async fn claim_for_recipients(&self) -> Result<()> {
        let wanted =
            self.recipients.as_ref().map(|recipients| Bytes::from(recipients.list.clone()));
        let (detail, hint) = match (self.store.get(RECIPIENTS).await?, wanted) {
            (found, wanted) if found == wanted => return Ok(()),
            (None, Some(list)) if self.files().await?.is_empty() => {
                return self.store.put(RECIPIENTS, list).await;
            }
            (None, _) => ("holds a backup that is not encrypted", "choose an empty place"),
            (Some(_), _) => (
                "holds a backup that is encrypted to other recipients",
                "give `--encrypt-to` each line of its recipients.txt, or choose an empty place",
            ),
        };
        Err(Code::Conflict.because(format!("{} {detail}", self.store.place), hint).into())
    }

    fn suffix(&self) -> &'static str {
        if self.is_encrypted() { ENCRYPTED } else { "" }
    }

    async fn put(&self, name: &str, plain: Bytes) -> Result<()> {
        match &self.recipients {
            Some(recipients) => self.store.put(name, recipients.encrypt(&plain)?.into()).await,
            None => self.store.put(name, plain).await,
        }
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        let stored = self.store.get(name).await?;
        if !self.is_encrypted() {
            return Ok(stored);
        }
        Ok(stored.and_then(|stored| self.identities.decrypt(&stored)).map(Into::into))
    }

    /// The names of the parts and objects that it holds.
    pub(crate) async fn files(&self) -> Result<Vec<String>> {
        Ok([self.store.names(PARTS).await?, self.store.names(OBJECTS).await?].concat())
    }

    /// The names of the parts and objects that a snapshot needs.
    pub(crate) async fn files_of(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let parts = snapshot.tables.iter().flat_map(|table| &table.parts);
        let mut names: Vec<String> = parts.map(|part| self.part_name(part)).collect();
        names.extend(snapshot.objects.iter().map(list_name));
        names
            .extend(self.objects_of(snapshot).await?.iter().map(|object| self.object_name(object)));
        Ok(names)
    }

    pub fn object_name(&self, object: &Object) -> String {
        format!("{OBJECTS}/{}{}", object.name_in_archive(), self.suffix())
    }

    pub(crate) async fn put_object(&self, object: &Object, frame: Bytes) -> Result<()> {
        self.put(&self.object_name(object), frame).await
    }

    /// `None` if it is missing or damaged.
    pub async fn object(&self, object: &Object) -> Result<Option<Bytes>> {
        object.check(self.get(&self.object_name(object)).await?).await
    }

    pub(crate) fn part_name(&self, part: &Part) -> String {
        format!("{PARTS}/{}.zst{}", part.0, self.suffix())
    }

    fn hash(&self, rows: &[u8]) -> String {
        match &self.hash_key {
            Some(key) => blake3::keyed_hash(key, rows).to_string(),
            None => blake3::hash(rows).to_string(),
        }
    }

    pub(crate) async fn put_part(&self, rows: &[u8], existing: &HashSet<String>) -> Result<Part> {
        let part = Part(self.hash(rows));
        if !existing.contains(&self.part_name(&part)) {
            self.put(&self.part_name(&part), compress(rows)?).await?;
        }
        Ok(part)
    }

    /// `None` if it is missing or damaged.
    pub(crate) async fn part(&self, part: &Part) -> Result<Option<Vec<u8>>> {
        let frame = self.get(&self.part_name(part)).await?;
        let rows = frame.and_then(|frame| zstd::decode_all(&*frame).ok());
        Ok(rows.filter(|rows| self.hash(rows) == part.0))
    }

    pub(crate) async fn require_part(&self, part: &Part) -> Result<Vec<u8>> {
        self.part(part).await?.ok_or_else(|| damaged(&self.part_name(part)))
    }

    /// The list says no more than the objects' file names do, so it is never encrypted.
    pub(crate) async fn put_list(&self, objects: &[Object]) -> Result<Part> {
        let lines: String = objects.iter().map(Object::line).collect();
        let part = Part(blake3::hash(lines.as_bytes()).to_string());
        self.store.put(&list_name(&part), compress(lines.as_bytes())?).await?;
        Ok(part)
    }

    pub async fn objects_of(&self, snapshot: &Snapshot) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for part in &snapshot.objects {
            let frame = self.store.get(&list_name(part)).await?;
            let lines = frame
                .and_then(|frame| zstd::decode_all(&*frame).ok())
                .filter(|lines| blake3::hash(lines).to_string() == part.0)
                .ok_or_else(|| damaged(&list_name(part)))?;
            objects.extend(String::from_utf8_lossy(&lines).lines().filter_map(Object::from_line));
        }
        Ok(objects)
    }

    /// Copies the notes of erasures that are new, or that have been rewritten in a newer form.
    pub(crate) async fn save_notes(&self, archive: &Store) -> Result<()> {
        let existing = note_sizes(&self.store).await?;
        for (name, size) in note_sizes(archive).await? {
            let copy = format!("{name}{}", self.suffix());
            let is_copied = existing
                .get(&copy)
                .is_some_and(|existing| self.is_encrypted() || *existing == size);
            if !is_copied && let Some(note) = archive.get(&name).await? {
                self.put(&copy, note).await?;
            }
        }
        Ok(())
    }

    /// Copies the notes of erasures that the archive lacks.
    pub async fn restore_notes(&self, archive: &Store) -> Result<()> {
        let existing = note_sizes(archive).await?;
        for copy in self.store.names(objects::ERASURE_NOTES).await? {
            if let Some(name) =
                copy.strip_suffix(self.suffix()).filter(|name| !existing.contains_key(*name))
            {
                archive.put(name, self.get(&copy).await?.ok_or_else(|| damaged(&copy))?).await?;
            }
        }
        Ok(())
    }

    /// The names of the snapshots, oldest first.
    pub(crate) async fn snapshots(&self) -> Result<Vec<String>> {
        let names = self.store.names(SNAPSHOTS).await?;
        let own = names.iter().filter_map(|name| name.split_once('/')?.1.strip_suffix(".json"));
        Ok(own.filter(|name| name.ends_with('Z')).map(Into::into).collect())
    }

    pub(crate) async fn add(&self, snapshot: &Snapshot) -> Result<String> {
        let name = snapshot.made_at.strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
        let json = serde_json::to_vec_pretty(snapshot).map_err(Error::internal)?;
        self.store.put(&snapshot_file(&name), json.into()).await?;
        Ok(name)
    }

    pub(crate) async fn remove(&self, name: &str) -> Result<()> {
        self.store.delete(&snapshot_file(name)).await
    }

    /// The snapshot of that name, or else the latest.
    pub(crate) async fn snapshot(&self, name: Option<&str>) -> Result<(String, Snapshot)> {
        let all = self.snapshots().await?;
        let chosen = all.iter().rfind(|listed| name.is_none_or(|name| name.trim() == *listed));
        let Some(name) = chosen else {
            let hint = match all.as_slice() {
                [] => "give the place that `backup` was given".into(),
                all => format!("it has {}", all.join(", ")),
            };
            let detail = format!("{} has no such snapshot", self.store.place);
            return Err(Code::NotFound.because(detail, hint).into());
        };
        let json = self.store.get(&snapshot_file(name)).await?.unwrap_or_default();
        let format = serde_json::from_slice::<serde_json::Value>(&json).ok();
        if format.and_then(|json| json["format"].as_u64()) > Some(ENCRYPTED_FORMAT.into()) {
            return Err(too_new(name));
        }
        let snapshot = serde_json::from_slice(&json).map_err(|error| {
            let detail = format!("the backup's {} is damaged: {error}", snapshot_file(name));
            Code::Io.because(detail, "choose another with `--snapshot`, or delete that file")
        })?;
        Ok((name.clone(), snapshot))
    }
}

async fn note_sizes(store: &Store) -> Result<HashMap<String, u64>> {
    store
        .list(objects::ERASURE_NOTES)
        .map_ok(|note| (note.location.into(), note.size))
        .try_collect()
        .await
}

fn damaged(file: &str) -> Error {
    let detail = format!("the backup's {file} is missing or damaged");
    Code::Io.because(detail, "choose another with `--snapshot`").into()
}

pub fn too_new(name: &str) -> Error {
    let detail = format!("the snapshot {name} was made by a newer Rookery");
    Code::BadConfiguration.because(detail, "use that version, or an earlier `--snapshot`").into()
}

fn list_name(part: &Part) -> String {
    format!("{PARTS}/{}.zst", part.0)
}

fn snapshot_file(snapshot: &str) -> String {
    format!("{SNAPSHOTS}/{snapshot}.json")
}
