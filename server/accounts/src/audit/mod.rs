//! The audit log. A change commits together with its record, and reads are written in batches.
//!
//! A record holds no transcript text and no words of a query, so erasure has nothing to remove
//! here.

mod action;
mod list;
mod reads;

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId};
use rookery_db::{TenantTx, Time, without_nul};

pub use self::action::Action;
pub use self::list::list;
pub use self::reads::Reads;

/// Who did something. The default stands for the server itself, or its operator.
#[derive(Clone, Copy, Default)]
pub struct Actor {
    pub user: Option<UserId>,
    pub device: Option<DeviceId>,
}

pub struct Record {
    at: Timestamp,
    actor: Actor,
    action: Action,
    detail: String,
    sessions: Vec<SessionId>,
}

impl Action {
    pub fn by(self, actor: impl Into<Actor>) -> Record {
        Record {
            at: Timestamp::now(),
            actor: actor.into(),
            action: self,
            detail: String::new(),
            sessions: Vec::new(),
        }
    }
}

impl Record {
    /// Sets the text that is shown beside the action.
    pub fn about(self, detail: impl AsRef<str>) -> Self {
        Self { detail: without_nul(detail.as_ref()), ..self }
    }

    /// Sets the sessions that the action concerned.
    pub fn on(self, sessions: &[SessionId]) -> Self {
        let mut sessions = sessions.to_vec();
        sessions.sort_unstable();
        sessions.dedup();
        Self { sessions, ..self }
    }

    pub async fn write(&self, tx: &mut TenantTx) -> Result<()> {
        sqlx::query!(
            "insert into audit (at, user_id, device_id, action, detail, sessions)
             values ($1, $2, $3, $4, $5, $6)",
            Time(self.at),
            self.actor.user as _,
            self.actor.device as _,
            self.action.name(),
            self.detail,
            self.sessions as _,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }

    /// Writes the record, and commits it together with the change that it describes.
    pub async fn commit(self, mut tx: TenantTx) -> Result<()> {
        self.write(&mut tx).await?;
        tx.commit().await
    }
}
