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
use rookery_sessions::tombstone::Noted;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::organization;
use crate::redact::note;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Sessions(Vec<Noted>),
    Redaction(note::Note),
    Organization,
}

impl Note {
    /// `id` is the erasure's, the redaction's or the organization's.
    pub async fn leave(&self, objects: &Objects, org: OrgId, id: Uuid) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(Error::internal)?;
        objects.store().await?.put(&format!("{ERASURE_NOTES}/{org}/{id}.json"), json.into()).await
    }

    async fn apply(self, db: &Db, objects: &Objects, org: OrgId, id: Uuid) -> Result<()> {
        match self {
            Self::Organization => organization::delete(db, objects, org).await,
            Self::Redaction(note) => note.apply(super::begin(db, org).await?, id).await,
            Self::Sessions(tombstones) => {
                let mut tx = super::begin(db, org).await?;
                let mut sessions = Vec::new();
                for tombstone in tombstones {
                    sessions.extend(crate::tombstones::replay(&mut tx, tombstone).await?);
                }
                let why = "again, after a restore";
                super::queue(id, tx, Actor::default(), sessions, why).await.map(drop)
            }
        }
    }
}

/// Applies every note that a restored database does not know, and returns how many there were.
pub async fn apply_unknown(db: &Db, objects: &Objects) -> Result<u64> {
    let store = objects.store().await?;
    let mut applied = 0;
    for name in store.names(ERASURE_NOTES).await? {
        let Some((org, id)) = ids_in(&name) else { continue };
        let is_known = sqlx::query_scalar(
            "select exists (select from erasures where id = $1) or exists (select from redactions where id = $1)",
        );
        if is_known.bind(id).fetch_one(db.outside_tenants()).await?
            || !orgs::exists(db, org).await?
        {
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

fn ids_in(name: &str) -> Option<(OrgId, Uuid)> {
    let (org, id) = name.split_once('/')?.1.strip_suffix(".json")?.split_once('/')?;
    Some((OrgId(org.parse().ok()?), id.parse().ok()?))
}

/// All but the note of the organization's own deletion, which outweighs them.
pub async fn forget(store: &Store, org: OrgId) -> Result<()> {
    for name in store.names(&format!("{ERASURE_NOTES}/{org}")).await? {
        if ids_in(&name) != Some((org, org.0)) {
            store.delete(&name).await?;
        }
    }
    Ok(())
}
