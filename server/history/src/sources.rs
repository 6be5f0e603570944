//! A session's sources, each with how far it has been parsed.

use rookery_archive::{Objects, Reader};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, SourceId};
use rookery_db::{TenantTx, Time};
use rookery_protocol::limits::MAX_LINE_BYTES;
use rookery_protocol::{Agent, SourceRole};
use rookery_transcript::{Diagnostics, Facts};

pub struct Source {
    pub id: SourceId,
    pub role: SourceRole,
    pub path: String,
    pub generation: i32,
    length: i64,
    pub modified_at: Time,
    pub parsed_generation: Option<i32>,
    parsed_length: Option<i64>,
    /// The parser's saved state, from which the next job continues.
    pub state: Option<Vec<u8>>,
}

impl Source {
    pub async fn all_of(tx: &mut TenantTx, session: SessionId) -> Result<Vec<Self>> {
        let query = sqlx::query_as!(
            Self,
            r#"select f.id as "id!", f.role as "role!", f.path as "path!", f.generation as "generation!",
                   f.length as "length!", f.modified_at as "modified_at!",
                   p.generation as "parsed_generation?", p.length as "parsed_length?", p.state as "state?"
               from sources f left join parses p on p.source_id = f.id
               where f.session_id = $1 and f.role <> 'output' and f.path <> ''
               order by f.id"#,
            session.0,
        );
        Ok(query.fetch_all(tx.conn()).await?)
    }

    pub fn length(&self) -> u64 {
        self.length.cast_unsigned()
    }

    pub fn parsed_length(&self) -> u64 {
        self.parsed_length.unwrap_or(0).cast_unsigned()
    }

    pub fn is_parsed(&self) -> bool {
        (self.parsed_generation, self.parsed_length) == (Some(self.generation), Some(self.length))
    }

    pub async fn old_generations(&self, tx: &mut TenantTx) -> Result<Vec<i32>> {
        let query = sqlx::query_scalar!(
            "select generation from chunks
             where source_id = $1 and generation < $2 and start = 0 order by generation",
            self.id.0,
            self.generation,
        );
        Ok(query.fetch_all(tx.conn()).await?)
    }

    /// Records how far the source has been parsed.
    pub async fn save_parse(
        &self,
        tx: &mut TenantTx,
        length: u64,
        state: &[u8],
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        sqlx::query!(
            "insert into parses (source_id, generation, length, state, diagnostics, has_problems)
             values ($1, $2, $3, $4, $5, $6)
             on conflict (source_id) do update set
                 generation = $2, length = $3, state = $4, diagnostics = $5, has_problems = $6",
            self.id.0,
            self.generation,
            length.cast_signed(),
            state,
            serde_json::to_string(diagnostics).map_err(Error::internal)?,
            !diagnostics.problems.is_empty(),
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }

    /// The facts in a metadata source. It is read whole, and only when it has changed.
    pub async fn metadata(
        &self,
        tx: &mut TenantTx,
        objects: &Objects,
        agent: Agent,
        is_rebuild: bool,
    ) -> Result<Facts> {
        let saved = self.state.as_deref().filter(|_| self.is_parsed() && !is_rebuild);
        if let Some(facts) = saved.and_then(|saved| serde_json::from_slice(saved).ok()) {
            return Ok(facts);
        }
        let range = 0..self.length().min(MAX_LINE_BYTES as u64);
        let bytes =
            Reader { source: self.id, generation: self.generation, range }.all(tx, objects).await?;
        let facts = Facts::of_metadata(agent, &bytes);
        let state = serde_json::to_vec(&facts).map_err(Error::internal)?;
        self.save_parse(tx, self.length(), &state, &Diagnostics::default()).await?;
        Ok(facts)
    }

    /// Returns the bytes that no job has read yet, and records them as parsed.
    pub async fn unread(
        &self,
        tx: &mut TenantTx,
        objects: &Objects,
        is_rebuild: bool,
    ) -> Result<Vec<u8>> {
        let start = if is_rebuild || self.parsed_generation != Some(self.generation) {
            0
        } else {
            self.parsed_length()
        };
        let range = start..self.length().min(start + MAX_LINE_BYTES as u64);
        self.save_parse(tx, self.length(), &[], &Diagnostics::default()).await?;
        Reader { source: self.id, generation: self.generation, range }.all(tx, objects).await
    }
}
