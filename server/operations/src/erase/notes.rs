//! Notes of erasures, kept in the object store so that a restored database can learn of them.
//!
//! A note holds ids, keyed hashes and a policy's patterns, never a transcript's text. Its form is a stored format.

use rookery_accounts::audit::Actor;
use rookery_accounts::orgs;
use rookery_archive::Objects;
use rookery_archive::objects::ERASURE_NOTES;
use rookery_archive::store::Store;
use rookery_common::error::{Error, Result};
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_sessions::tombstone::TombstoneNote;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{organization, request};
use crate::redact::note::RedactionNote;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Sessions(Vec<TombstoneNote>),
    Redaction(RedactionNote),
    Organization,
}

impl Note {
    /// `id` is that of the erasure, the redaction or the deleted organization.
    pub async fn write(&self, objects: &Objects, org: OrgId, id: Uuid) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(Error::internal)?;
        objects.store().await?.put(&object_name(org, id), json.into()).await
    }

    async fn apply(self, db: &Db, objects: &Objects, org: OrgId, id: Uuid) -> Result<()> {
        match self {
            Self::Organization => organization::delete(db, objects, org).await,
            Self::Redaction(note) => note.apply(request::begin(db, org).await?, id).await,
            Self::Sessions(tombstones) => {
                let mut tx = request::begin(db, org).await?;
                let mut sessions = Vec::new();
                for tombstone in tombstones {
                    sessions.extend(crate::tombstones::replay(&mut tx, tombstone).await?);
                }
                let why = "again, after a restore";
                request::queue(tx, id, Actor::default(), &sessions, why).await.map(drop)
            }
        }
    }
}

/// Applies every note that a restored database does not know, and returns how many there were.
pub(crate) async fn apply_unknown(db: &Db, objects: &Objects) -> Result<u64> {
    let store = objects.store().await?;
    let mut applied = 0;
    for name in store.names(ERASURE_NOTES).await? {
        let Some((org, id)) = parse_object_name(&name) else { continue };
        if is_known(db, id).await? || !orgs::exists(db, org).await? {
            continue;
        }
        let json = store.get(&name).await?.unwrap_or_default();
        let note: Note = serde_json::from_slice(&json).map_err(|error| {
            Error::Damaged(format!("{name} does not read ({error}); delete it to go on without it"))
        })?;
        note.apply(db, objects, org, id).await?;
        applied += 1;
    }
    Ok(applied)
}

async fn is_known(db: &Db, id: Uuid) -> Result<bool> {
    let is_known = sqlx::query_scalar!(
        r#"select exists (select from erasures where id = $1)
               or exists (select from redactions where id = $1) as "is_known!""#,
        id,
    );
    Ok(is_known.fetch_one(db.outside_tenants()).await?)
}

pub(crate) fn object_name(org: OrgId, id: Uuid) -> String {
    format!("{ERASURE_NOTES}/{org}/{id}.json")
}

fn parse_object_name(name: &str) -> Option<(OrgId, Uuid)> {
    let (org, id) = name.split_once('/')?.1.strip_suffix(".json")?.split_once('/')?;
    Some((OrgId(org.parse().ok()?), id.parse().ok()?))
}

/// Deletes an organization's notes, except the note of its own deletion, which makes them needless.
pub(super) async fn delete_all(store: &Store, org: OrgId) -> Result<()> {
    for name in store.names(&format!("{ERASURE_NOTES}/{org}")).await? {
        if parse_object_name(&name) != Some((org, org.0)) {
            store.delete(&name).await?;
        }
    }
    Ok(())
}
