//! The archived files that a session's messages come from.

use rookery_archive::Reader;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, SourceId};
use rookery_db::TenantTx;
use rookery_protocol::SourceRole;

/// One generation of one source.
pub struct ArchivedFile {
    /// The session that the source belongs to. A subagent's long outputs belong to its parent.
    pub session: SessionId,
    pub source: SourceId,
    pub role: SourceRole,
    pub generation: i32,
}

impl ArchivedFile {
    pub async fn all_of(tx: &mut TenantTx, session: SessionId) -> Result<Vec<Self>> {
        let files = sqlx::query_as!(
            Self,
            "select distinct f.session_id as session, f.id as source, f.role, c.generation
             from sessions s
             join sources f on f.session_id = s.id or (f.session_id = s.parent_id and f.role = 'output')
             join chunks c on c.source_id = f.id
             where s.id = $1
             order by source, generation",
            session.0,
        );
        Ok(files.fetch_all(tx.conn()).await?)
    }

    pub async fn reader(&self, tx: &mut TenantTx) -> Result<Reader> {
        Reader::whole(tx, self.source, self.generation).await
    }
}
