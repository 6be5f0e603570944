//! What a backup holds, and under which names.

use std::collections::HashSet;

use bytes::Bytes;
use jiff::Timestamp;
use rookery_protocol::Code;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::archive::{compress, object_name};
use crate::error::{Error, Result};
use crate::ids::{ObjectId, OrgId};
use crate::store::Store;

pub const FORMAT: u32 = 1;
const OBJECTS: &str = "objects";
const PARTS: &str = "tables";
const SNAPSHOTS: &str = "snapshots";

pub struct Shelf(pub Store);

/// Written last, so a snapshot that is listed is whole.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub format: u32,
    pub version: String,
    pub schema: i64,
    pub instance: Uuid,
    pub made_at: Timestamp,
    pub tables: Vec<Table>,
    pub sequences: Vec<(String, i64)>,
    /// Lines of organization, object and plain length.
    pub objects: Vec<Part>,
}

/// Rows in the text form of `COPY`, which every PostgreSQL reads.
#[derive(Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
    pub parts: Vec<Part>,
}

/// Some bytes of a table, named by their hash, so that snapshots share what has not changed.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Part(String);

impl Part {
    pub fn name(&self) -> String {
        format!("{PARTS}/{}.zst", self.0)
    }
}

#[derive(sqlx::FromRow)]
pub struct Object {
    pub org_id: OrgId,
    pub object: ObjectId,
    pub length: i32,
}

impl Object {
    pub fn name_in_archive(&self) -> String {
        object_name(self.org_id, self.object)
    }

    pub fn name_on_shelf(&self) -> String {
        format!("{OBJECTS}/{}", self.name_in_archive())
    }

    pub fn line(&self) -> String {
        format!("{} {} {}\n", self.org_id, self.object, self.length)
    }

    fn from_line(line: &str) -> Option<Self> {
        let (org, rest) = line.split_once(' ')?;
        let (object, length) = rest.split_once(' ')?;
        let (org_id, object) = (OrgId(org.parse().ok()?), ObjectId(object.parse().ok()?));
        Some(Self { org_id, object, length: length.parse().ok()? })
    }

    /// `None` if it is missing or damaged.
    pub async fn read(&self, store: &Store, name: &str) -> Result<Option<Bytes>> {
        let (frame, length) = (store.get(name).await?, self.length as usize);
        let is_whole = move |frame: &Bytes| {
            zstd::bulk::decompress(frame, length).is_ok_and(|plain| plain.len() == length)
        };
        Ok(tokio::task::spawn_blocking(move || frame.filter(is_whole)).await?)
    }
}

impl Snapshot {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.tables.iter().flat_map(|table| &table.parts).chain(&self.objects)
    }
}

impl Shelf {
    /// The names of the parts and objects that it holds.
    pub async fn files(&self) -> Result<Vec<String>> {
        Ok([self.0.names(PARTS).await?, self.0.names(OBJECTS).await?].concat())
    }

    pub async fn put_part(&self, bytes: &[u8], held: &HashSet<String>) -> Result<Part> {
        let part = Part(blake3::hash(bytes).to_string());
        if !held.contains(&part.name()) {
            self.0.put(&part.name(), compress(bytes)?).await?;
        }
        Ok(part)
    }

    /// `None` if it is missing or damaged.
    pub async fn part(&self, part: &Part) -> Result<Option<Vec<u8>>> {
        let frame = self.0.get(&part.name()).await?;
        let plain = frame.and_then(|frame| zstd::decode_all(&*frame).ok());
        Ok(plain.filter(|plain| blake3::hash(plain).to_string() == part.0))
    }

    pub async fn needed_part(&self, part: &Part) -> Result<Vec<u8>> {
        let detail = || format!("the backup's {} is missing or damaged", part.name());
        let damaged = || Code::Io.because(detail(), "choose another with `--snapshot`").into();
        self.part(part).await?.ok_or_else(damaged)
    }

    pub async fn objects_of(&self, snapshot: &Snapshot) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for part in &snapshot.objects {
            let lines = self.needed_part(part).await?;
            objects.extend(String::from_utf8_lossy(&lines).lines().filter_map(Object::from_line));
        }
        Ok(objects)
    }

    /// Oldest first.
    pub async fn snapshots(&self) -> Result<Vec<String>> {
        let names = self.0.names(SNAPSHOTS).await?;
        let own = names.iter().filter_map(|name| name.split_once('/')?.1.strip_suffix(".json"));
        Ok(own.filter(|name| name.ends_with('Z')).map(Into::into).collect())
    }

    pub async fn add(&self, snapshot: &Snapshot) -> Result<String> {
        let name = snapshot.made_at.strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
        let json = serde_json::to_vec_pretty(snapshot).map_err(Error::internal)?;
        self.0.put(&file_of(&name), json.into()).await?;
        Ok(name)
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        self.0.delete(&file_of(name)).await
    }

    /// The one of that name, or the latest.
    pub async fn snapshot(&self, name: Option<&str>) -> Result<(String, Snapshot)> {
        let all = self.snapshots().await?;
        let chosen = all.iter().rfind(|it| name.is_none_or(|name| name.trim() == *it));
        let Some(name) = chosen else {
            let hint = match all.as_slice() {
                [] => "give the place that `backup` was given".into(),
                all => format!("it has {}", all.join(", ")),
            };
            let detail = format!("{} has no such snapshot", self.0.place);
            return Err(Code::NotFound.because(detail, hint).into());
        };
        let json = self.0.get(&file_of(name)).await?.unwrap_or_default();
        let format = serde_json::from_slice::<serde_json::Value>(&json).ok();
        if format.and_then(|it| it["format"].as_u64()) > Some(FORMAT.into()) {
            return Err(too_new(name));
        }
        let snapshot = serde_json::from_slice(&json).map_err(|error| {
            let detail = format!("the backup's {} is damaged: {error}", file_of(name));
            Code::Io.because(detail, "choose another with `--snapshot`, or delete that file")
        })?;
        Ok((name.clone(), snapshot))
    }
}

pub fn too_new(name: &str) -> Error {
    let detail = format!("the snapshot {name} was made by a newer Rookery");
    Code::BadConfiguration.because(detail, "use that version, or an earlier `--snapshot`").into()
}

fn file_of(snapshot: &str) -> String {
    format!("{SNAPSHOTS}/{snapshot}.json")
}
