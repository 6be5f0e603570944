//! The table of masks. A row holds one redaction's hashes for one scope.

use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::Code;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fingerprints::{MaskedLine, ValuePrint};
use crate::keys::{self, Keys};

/// Its JSON is a stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prints {
    pub values: Vec<ValuePrint>,
    pub lines: Vec<MaskedLine>,
    /// The version of the built-in rules when the lines were hashed, or 0 for the first.
    pub rules_version: u32,
}

/// [`Prints`] as they are stored.
#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct StoredPrints {
    /// `None` for those of version 0.1, until they have been encrypted.
    key_name: Option<String>,
    prints: Vec<u8>,
}

/// Values have neither. Lines have an owner, and without a session apply to all of the owner's.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Scope {
    pub owner_id: Option<UserId>,
    pub session_id: Option<SessionId>,
}

#[derive(sqlx::FromRow)]
pub struct Row {
    #[sqlx(flatten)]
    pub scope: Scope,
    #[sqlx(flatten)]
    pub stored: StoredPrints,
}

impl Prints {
    pub fn encrypted(&self, keys: &Keys) -> Result<StoredPrints> {
        let (name, cipher) = keys.current()?;
        Ok(StoredPrints { key_name: Some(name.clone()), prints: cipher.encrypt(self)? })
    }

    /// For a restore, which runs before any key is loaded.
    pub fn unencrypted(&self) -> Result<StoredPrints> {
        let prints = serde_json::to_vec(self).map_err(Error::internal)?;
        Ok(StoredPrints { key_name: None, prints })
    }
}

impl StoredPrints {
    pub fn read(&self) -> Result<Prints> {
        let Some(name) = &self.key_name else {
            return serde_json::from_slice(&self.prints)
                .map_err(|_| Error::Damaged("a mask does not read".into()));
        };
        let prints = keys::loaded()?.named(name).and_then(|cipher| cipher.decrypt(&self.prints));
        prints.ok_or_else(|| {
            tracing::error!(object = name, "the key of the masks is missing or damaged; copy it from a backup into the object store, and restart");
            let hint = "its operator must put the key back; the server's log names it";
            Code::Unavailable.because("the server has lost the key of its masks", hint).into()
        })
    }

    /// Stores nothing for an owner whom a restored database does not know.
    pub async fn insert(&self, tx: &mut TenantTx, redaction: Uuid, scope: Scope) -> Result<()> {
        let insert = sqlx::query(
            "insert into masks (redaction_id, owner_id, session_id, key_name, prints)
             select $1, $2, $3, $4, $5 where $2 is null or exists (select from users where id = $2)",
        );
        let insert = insert.bind(redaction).bind(scope.owner_id).bind(scope.session_id);
        insert.bind(&self.key_name).bind(&self.prints).execute(tx.conn()).await?;
        Ok(())
    }
}

/// One redaction's or all, in order of their openings.
pub async fn values(tx: &mut TenantTx, redaction: Option<Uuid>) -> Result<Vec<ValuePrint>> {
    let query = sqlx::query_as(
        "select key_name, prints from masks where org_id = current_org() and owner_id is null
         and redaction_id = coalesce($1, redaction_id)",
    );
    let rows: Vec<StoredPrints> = query.bind(redaction).fetch_all(tx.conn()).await?;
    let mut values = Vec::new();
    for row in rows {
        values.extend(row.read()?.values);
    }
    values.sort_by_key(|value| value.opening);
    Ok(values)
}

/// Sessions are named by the harness's ids here.
#[derive(sqlx::FromRow)]
pub struct LineRow {
    /// `None` for all of the owner's sessions.
    pub native_id: Option<String>,
    /// The sessions in which its redaction found the lines.
    pub found_in: Vec<String>,
    #[sqlx(flatten)]
    pub stored: StoredPrints,
}

pub async fn lines(
    tx: &mut TenantTx,
    owner: UserId,
    native_ids: &[String],
) -> Result<Vec<LineRow>> {
    let query = sqlx::query_as(
        "select s.native_id, m.key_name, m.prints, array(
             select f.native_id from redactions r join sessions f on f.id = any(r.scope)
             where r.id = m.redaction_id and f.native_id = any($2) and f.id = coalesce(m.session_id, f.id)
         ) as found_in
         from masks m left join sessions s on s.id = m.session_id
         where m.org_id = current_org() and m.owner_id = $1 and (m.session_id is null or s.native_id = any($2))",
    );
    Ok(query.bind(owner).bind(native_ids).fetch_all(tx.conn()).await?)
}

pub async fn of_redaction(tx: &mut TenantTx, redaction: Uuid) -> Result<Vec<Row>> {
    let query =
        sqlx::query_as("select * from masks where org_id = current_org() and redaction_id = $1");
    Ok(query.bind(redaction).fetch_all(tx.conn()).await?)
}

/// Encrypts the organization's masks that are not yet.
pub async fn encrypt_all(tx: &mut TenantTx, keys: &Keys) -> Result<()> {
    let query = sqlx::query_as(
        "select id, prints from masks where org_id = current_org() and key_name is null
         order by id for update",
    );
    let rows: Vec<(i64, Vec<u8>)> = query.fetch_all(tx.conn()).await?;
    for (id, prints) in rows {
        let stored = StoredPrints { key_name: None, prints }.read()?.encrypted(keys)?;
        let update = sqlx::query("update masks set key_name = $2, prints = $3 where id = $1");
        update.bind(id).bind(stored.key_name).bind(stored.prints).execute(tx.conn()).await?;
    }
    Ok(())
}
