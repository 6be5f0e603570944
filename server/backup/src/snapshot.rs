//! What a snapshot lists. Its form is a stored format.

use bytes::Bytes;
use jiff::Timestamp;
use rookery_archive::object_name;
use rookery_common::error::Result;
use rookery_common::ids::{ObjectId, OrgId};
use rookery_protocol::Code;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) const PLAIN_FORMAT: u32 = 1;
pub(crate) const ENCRYPTED_FORMAT: u32 = 2;

/// It is written last, so a snapshot that is listed is complete. It holds no content and is not
/// encrypted, so that pruning needs no secret key.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub format: u32,
    pub version: String,
    pub schema: i64,
    pub instance: Uuid,
    /// By the database's clock.
    pub made_at: Timestamp,
    /// In an encrypted backup, the key of the hashes that name the tables' parts: encrypted, in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash_key: Option<String>,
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
    /// Version 0.1.0 did not count them.
    pub rows: Option<u64>,
}

/// Some bytes of a table, named by their hash, so that snapshots share what has not changed.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Part(pub String);

impl Snapshot {
    /// Behind a pooler, version 0.1.0 could write a snapshot with none of the organizations' rows.
    pub(crate) fn require_tenants(&self, name: &str) -> Result<()> {
        let has_rows = |name: &str| {
            self.tables.iter().any(|table| table.name == name && !table.parts.is_empty())
        };
        if has_rows("orgs") && !has_rows("users") {
            let detail =
                format!("the snapshot {name} names organizations, but has none of their rows");
            return Err(Code::Io
                .because(detail, "choose another `--snapshot`, or make a new backup")
                .into());
        }
        Ok(())
    }
}

/// Each line is one row, because `COPY` escapes the line breaks inside a value.
pub(crate) fn count_rows(copied: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', copied).count() as u64
}

/// An object of the archive that a snapshot needs.
pub struct Object {
    pub org_id: OrgId,
    pub object: ObjectId,
    pub length: i32,
}

impl Object {
    pub fn name_in_archive(&self) -> String {
        object_name(self.org_id, self.object)
    }

    pub(crate) fn line(&self) -> String {
        format!("{} {} {}\n", self.org_id, self.object, self.length)
    }

    pub(crate) fn from_line(line: &str) -> Option<Self> {
        let (org, rest) = line.split_once(' ')?;
        let (object, length) = rest.split_once(' ')?;
        let org_id = OrgId(org.parse().ok()?);
        let object = ObjectId(object.parse().ok()?);
        Some(Self { org_id, object, length: length.parse().ok()? })
    }

    /// `None` if the frame is missing or damaged.
    pub async fn check(&self, frame: Option<Bytes>) -> Result<Option<Bytes>> {
        let length = self.length as usize;
        let is_whole = move |frame: &Bytes| {
            zstd::bulk::decompress(frame, length).is_ok_and(|plain| plain.len() == length)
        };
        Ok(tokio::task::spawn_blocking(move || frame.filter(is_whole)).await?)
    }
}
