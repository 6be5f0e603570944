//! Counts what a redaction found in each session.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use uuid::Uuid;

/// One session can have several of these in one redaction.
pub struct MaskCounts {
    pub session: SessionId,
    /// How many masks were written.
    pub masks: i64,
    /// How many files are damaged, and so were not checked.
    pub unreadable: i64,
}

impl MaskCounts {
    pub fn none_in(session: SessionId) -> Self {
        Self { session, masks: 0, unreadable: 0 }
    }

    pub async fn insert(&self, tx: &mut TenantTx, redaction: Uuid) -> Result<()> {
        sqlx::query!(
            "insert into redaction_finds (redaction_id, session_id, places, unreadable)
             values ($1, $2, $3, $4)",
            redaction,
            self.session.0,
            self.masks,
            self.unreadable,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }

    pub(crate) async fn of_redaction(tx: &mut TenantTx, redaction: Uuid) -> Result<Vec<Self>> {
        let finds = sqlx::query_as!(
            Self,
            "select session_id as session, places as masks, unreadable
             from redaction_finds
             where redaction_id = $1",
            redaction,
        );
        Ok(finds.fetch_all(tx.conn()).await?)
    }
}
