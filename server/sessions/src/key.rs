//! The key that names a session in any copy of the database.

use rookery_common::error::Result;
use rookery_common::ids::{SessionId, short_session_id};
use rookery_db::TenantTx;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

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
