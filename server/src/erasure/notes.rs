//! Notes of erasures, kept in the object store so that a restored database can learn of them.
//!
//! A note holds ids, keyed hashes and a policy's patterns, never a transcript's text. Its form is a stored format.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::tombstone::Noted;
use crate::archive::Objects;
use crate::audit::Actor;
use crate::db::{Db, TenantTx};
use crate::error::{Error, Result};
use crate::identity::orgs;
use crate::ids::{OrgId, SessionId, short_session_id};
use crate::masks;
use crate::store::Store;

pub const FOLDER: &str = "erasures";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Sessions(Vec<Noted>),
    Redaction(masks::note::Note),
    Organization,
}

/// What a session is known by in every history of the database, unlike its row's id.
#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct SessionKey {
    owner_id: Uuid,
    agent: String,
    native_id: String,
    within: String,
}

impl SessionKey {
    pub async fn of(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<Vec<Self>> {
        let query = sqlx::query_as(
            "select owner_id, agent, native_id, within from sessions where id = any($1) order by id",
        );
        Ok(query.bind(sessions).fetch_all(tx.conn()).await?)
    }

    /// Makes its row if it is later than the backup, since its device is about to send it again.
    /// `None` if its owner had no device then.
    pub async fn row(&self, tx: &mut TenantTx) -> Result<Option<SessionId>> {
        let query = sqlx::query_scalar(
            "insert into sessions (owner_id, agent, native_id, within, short_id, device_id)
             select $1, $2, $3, $4, $5, id from devices where user_id = $1 order by created_at limit 1
             on conflict (native_id, owner_id, agent, within) do update set agent = excluded.agent
             returning id",
        );
        let query = query.bind(self.owner_id).bind(&self.agent).bind(&self.native_id);
        Ok(query.bind(&self.within).bind(short_session_id()?).fetch_optional(tx.conn()).await?)
    }
}

impl Note {
    /// `id` is the erasure's, the redaction's or the organization's.
    pub async fn leave(&self, objects: &Objects, org: OrgId, id: Uuid) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(Error::internal)?;
        objects.store().await?.put(&format!("{FOLDER}/{org}/{id}.json"), json.into()).await
    }

    async fn apply(self, db: &Db, objects: &Objects, org: OrgId, id: Uuid) -> Result<()> {
        match self {
            Self::Organization => super::organization::delete(db, objects, org).await,
            Self::Redaction(note) => note.apply(super::begin(db, org).await?, id).await,
            Self::Sessions(tombstones) => {
                let mut tx = super::begin(db, org).await?;
                let mut sessions = Vec::new();
                for tombstone in tombstones {
                    sessions.extend(tombstone.replay(&mut tx).await?);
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
    for name in store.names(FOLDER).await? {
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
    for name in store.names(&format!("{FOLDER}/{org}")).await? {
        if ids_in(&name) != Some((org, org.0)) {
            store.delete(&name).await?;
        }
    }
    Ok(())
}
