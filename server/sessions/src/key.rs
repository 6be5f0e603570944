//! The key that names a session in any copy of the database.

use rookery_common::error::Result;
use rookery_common::ids::{SessionId, short_session_id};
use rookery_db::TenantTx;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Unlike a row's id, this stays the same after a restore. It is a stored format.
#[derive(Serialize, Deserialize)]
pub struct SessionKey {
    owner_id: Uuid,
    agent: String,
    native_id: String,
    within: String,
}

impl SessionKey {
    /// The keys of these sessions, in the order of their ids.
    pub async fn of(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<Vec<Self>> {
        let query = sqlx::query_as!(
            Self,
            r#"select owner_id as "owner_id: Uuid", agent as "agent: String", native_id, within
               from sessions where id = any($1) order by id"#,
            sessions as _,
        );
        Ok(query.fetch_all(tx.conn()).await?)
    }

    /// Finds the session's row. A session that is newer than the backup gets one now, since its
    /// device is about to upload it again. Returns `None` if its owner had no device in the backup.
    pub async fn row(&self, tx: &mut TenantTx) -> Result<Option<SessionId>> {
        let query = sqlx::query_scalar!(
            "insert into sessions (owner_id, agent, native_id, within, short_id, device_id)
             select $1, $2, $3, $4, $5, id from devices where user_id = $1 order by created_at limit 1
             on conflict (native_id, owner_id, agent, within) do update set agent = excluded.agent
             returning id",
            self.owner_id,
            self.agent,
            self.native_id,
            self.within,
            short_session_id()?,
        );
        Ok(query.fetch_optional(tx.conn()).await?)
    }
}
