//! The paths that a session's tool calls name, kept so that a later rule can be checked against them.

use std::collections::BTreeSet;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::Agent;
use rookery_protocol::named_paths::{NamedPath, Scanner};

/// A session that names more paths is private for as long as the policy has a restricting rule.
const MAX_PATHS: usize = 20_000;

pub struct NamedPaths {
    agent: Agent,
    home: String,
    scanner: Scanner,
    paths: BTreeSet<String>,
    searched: BTreeSet<String>,
    is_complete: bool,
}

impl NamedPaths {
    pub fn new(agent: Agent, home: String, first_directory: Option<String>) -> Self {
        Self {
            agent,
            home,
            scanner: Scanner::starting_in(first_directory),
            paths: BTreeSet::new(),
            searched: BTreeSet::new(),
            is_complete: true,
        }
    }

    pub fn observe(&mut self, bytes: &[u8]) {
        for NamedPath { path, is_searched, .. } in self.scanner.scan(self.agent, bytes, &self.home)
        {
            let set = if is_searched { &mut self.searched } else { &mut self.paths };
            if set.len() < MAX_PATHS {
                set.insert(path);
            } else {
                self.is_complete &= set.contains(&path);
            }
        }
    }

    /// Adds to the stored paths. A rebuild replaces them instead, because a redaction may have
    /// masked some.
    pub async fn save(
        mut self,
        tx: &mut TenantTx,
        session: SessionId,
        is_rebuild: bool,
    ) -> Result<()> {
        if !is_rebuild {
            if self.paths.is_empty() && self.searched.is_empty() {
                return Ok(());
            }
            let stored = sqlx::query!(
                "select paths, searched, is_complete from named_paths where session_id = $1",
                session.0,
            );
            if let Some(stored) = stored.fetch_optional(tx.conn()).await? {
                let stored_count = stored.paths.len() + stored.searched.len();
                self.paths.extend(stored.paths);
                self.searched.extend(stored.searched);
                if !stored.is_complete || self.paths.len() + self.searched.len() == stored_count {
                    return Ok(());
                }
                self.is_complete &= self.paths.len().max(self.searched.len()) <= MAX_PATHS;
            }
        }
        sqlx::query!(
            "insert into named_paths (session_id, paths, searched, is_complete) values ($1, $2, $3, $4)
             on conflict (session_id) do update set paths = $2, searched = $3, is_complete = $4",
            session.0,
            &Vec::from_iter(self.paths),
            &Vec::from_iter(self.searched),
            self.is_complete,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }
}
