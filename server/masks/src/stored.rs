//! The table of masks. A row holds one redaction's hashes for one scope.

use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::Code;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fingerprints::{LineFingerprint, ValueFingerprint};
use crate::keys::{self, Keys};

/// Its JSON is a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprints {
    pub values: Vec<ValueFingerprint>,
    pub lines: Vec<LineFingerprint>,
    /// The version of the built-in rules when the lines were hashed, or 0 for the first.
    pub rules_version: u32,
}

/// [`Fingerprints`] as they are stored. Its JSON is a stored format too.
#[derive(Serialize, Deserialize)]
pub struct StoredFingerprints {
    /// `None` for those of version 0.1, until they have been encrypted.
    key_name: Option<String>,
    #[serde(rename = "prints")]
    bytes: Vec<u8>,
}

/// Where a mask applies. A masked value applies everywhere, and has neither field. Masked lines
/// have an owner, and without a session they apply to all of that owner's sessions.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    pub owner_id: Option<UserId>,
    pub session_id: Option<SessionId>,
}

impl Fingerprints {
    pub fn encrypted(&self, keys: &Keys) -> Result<StoredFingerprints> {
        let (name, cipher) = keys.current()?;
        Ok(StoredFingerprints { key_name: Some(name.clone()), bytes: cipher.encrypt(self)? })
    }

    /// A restore needs this, because it runs before any key is loaded.
    pub fn unencrypted(&self) -> Result<StoredFingerprints> {
        let bytes = serde_json::to_vec(self).map_err(Error::internal)?;
        Ok(StoredFingerprints { key_name: None, bytes })
    }
}

impl StoredFingerprints {
    pub(crate) fn decrypt(&self) -> Result<Fingerprints> {
        let Some(name) = &self.key_name else {
            return serde_json::from_slice(&self.bytes)
                .map_err(|_| Error::Damaged("a mask does not read".into()));
        };
        let fingerprints =
            keys::loaded()?.named(name).and_then(|cipher| cipher.decrypt(&self.bytes));
        fingerprints.ok_or_else(|| {
            tracing::error!(object = name, "the key of the masks is missing or damaged; copy it from a backup into the object store, and restart");
            let hint = "its operator must put the key back; the server's log names it";
            Code::Unavailable.because("the server has lost the key of its masks", hint).into()
        })
    }

    /// Stores nothing for an owner whom a restored database does not know.
    pub async fn insert(&self, tx: &mut TenantTx, redaction: Uuid, scope: Scope) -> Result<()> {
        sqlx::query!(
            "insert into masks (redaction_id, owner_id, session_id, key_name, prints)
             select $1, $2::uuid, $3, $4, $5
             where $2 is null or exists (select from users where id = $2)",
            redaction,
            scope.owner_id as _,
            scope.session_id as _,
            self.key_name,
            self.bytes,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }
}

/// The masked values of one redaction or of all, sorted by the hashes of their prefixes.
pub(crate) async fn values(
    tx: &mut TenantTx,
    redaction: Option<Uuid>,
) -> Result<Vec<ValueFingerprint>> {
    let rows = sqlx::query_as!(
        StoredFingerprints,
        "select key_name, prints as bytes from masks
         where org_id = current_org() and owner_id is null and redaction_id = coalesce($1, redaction_id)",
        redaction,
    )
    .fetch_all(tx.conn())
    .await?;
    let mut values = Vec::new();
    for row in rows {
        values.extend(row.decrypt()?.values);
    }
    values.sort_by_key(|value| value.prefix_hash);
    Ok(values)
}

/// One row's masked lines. Sessions are named by their harness's ids here.
pub(crate) struct LineMask {
    /// The session that it applies to, or `None` for all of the owner's sessions.
    pub native_id: Option<String>,
    /// The sessions in which its redaction found the lines.
    pub found_in: Vec<String>,
    pub fingerprints: Fingerprints,
}

/// The masked lines that apply to these sessions of one owner.
pub(crate) async fn lines(
    tx: &mut TenantTx,
    owner: UserId,
    native_ids: &[String],
) -> Result<Vec<LineMask>> {
    let rows = sqlx::query!(
        r#"select s.native_id as "native_id?", m.key_name, m.prints as "bytes!",
               array(
                   select f.native_id from redactions r join sessions f on f.id = any(r.scope)
                   where r.id = m.redaction_id and f.native_id = any($2)
                     and f.id = coalesce(m.session_id, f.id)
               ) as "found_in!"
           from masks m
           left join sessions s on s.id = m.session_id
           where m.org_id = current_org() and m.owner_id = $1
             and (m.session_id is null or s.native_id = any($2))"#,
        owner.0,
        native_ids,
    )
    .fetch_all(tx.conn())
    .await?;
    let masks = rows.into_iter().map(|row| {
        let fingerprints =
            StoredFingerprints { key_name: row.key_name, bytes: row.bytes }.decrypt()?;
        Ok(LineMask { native_id: row.native_id, found_in: row.found_in, fingerprints })
    });
    masks.collect()
}

pub async fn of_redaction(
    tx: &mut TenantTx,
    redaction: Uuid,
) -> Result<Vec<(Scope, StoredFingerprints)>> {
    let rows = sqlx::query!(
        "select owner_id, session_id, key_name, prints as bytes from masks
         where org_id = current_org() and redaction_id = $1",
        redaction,
    )
    .fetch_all(tx.conn())
    .await?;
    let masks = rows.into_iter().map(|row| {
        let scope = Scope { owner_id: row.owner_id, session_id: row.session_id };
        (scope, StoredFingerprints { key_name: row.key_name, bytes: row.bytes })
    });
    Ok(masks.collect())
}

/// Encrypts those of the organization's masks that are still stored in clear.
pub async fn encrypt_all(tx: &mut TenantTx, keys: &Keys) -> Result<()> {
    let rows = sqlx::query!(
        "select id, prints as bytes from masks
         where org_id = current_org() and key_name is null
         order by id
         for update"
    )
    .fetch_all(tx.conn())
    .await?;
    for row in rows {
        let stored =
            StoredFingerprints { key_name: None, bytes: row.bytes }.decrypt()?.encrypted(keys)?;
        sqlx::query!(
            "update masks set key_name = $2, prints = $3 where id = $1",
            row.id,
            stored.key_name,
            stored.bytes,
        )
        .execute(tx.conn())
        .await?;
    }
    Ok(())
}

/// Makes the lines that were masked in one session apply to another, which takes over its files.
pub async fn move_to(tx: &mut TenantTx, from: SessionId, to: SessionId) -> Result<()> {
    sqlx::query!(
        "with scopes as (
             update redactions set scope = array_replace(scope, $1, $2)
             where org_id = current_org() and $1 = any(scope)
         )
         update masks set session_id = $2 where org_id = current_org() and session_id = $1",
        from.0,
        to.0,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
