//! The archived files that a session's messages come from.

use rookery_archive::Reader;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, SourceId};
use rookery_db::TenantTx;
use rookery_protocol::SourceRole;

/// One generation of one source.
#[derive(sqlx::FromRow)]
pub struct File {
    /// A subagent's long outputs are among its top session's files.
    pub holder: SessionId,
    pub source: SourceId,
    #[sqlx(try_from = "String")]
    pub role: SourceRole,
    pub generation: i32,
}

impl File {
    pub async fn all_of(tx: &mut TenantTx, session: SessionId) -> Result<Vec<Self>> {
        let query = sqlx::query_as(
            "select distinct f.session_id as holder, f.id as source, f.role, c.generation
             from sessions s join sources f on f.session_id = s.id or (f.session_id = s.parent_id and f.role = 'output')
             join chunks c on c.source_id = f.id where s.id = $1 order by source, generation",
        );
        Ok(query.bind(session).fetch_all(tx.conn()).await?)
    }

    pub async fn reader(&self, tx: &mut TenantTx) -> Result<Reader> {
        Reader::whole(tx, self.source, self.generation).await
    }
}
