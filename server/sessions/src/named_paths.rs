//! The paths that a session's tool calls name, kept so that a later rule can be held against them.

use std::collections::BTreeSet;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::Agent;
use rookery_protocol::named_paths::{NamedPath, Scanner};

/// A session that names more is its owner's alone while any rule restricts.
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

    /// A rebuild replaces the stored ones, in which a mask may since have been written.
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
            let stored = sqlx::query_as(
                "select paths, searched, is_complete from named_paths where session_id = $1",
            );
            let stored: Option<(Vec<String>, Vec<String>, bool)> =
                stored.bind(session).fetch_optional(tx.conn()).await?;
            if let Some((paths, searched, is_complete)) = stored {
                let count = paths.len() + searched.len();
                self.paths.extend(paths);
                self.searched.extend(searched);
                if !is_complete || self.paths.len() + self.searched.len() == count {
                    return Ok(());
                }
                self.is_complete &= self.paths.len().max(self.searched.len()) <= MAX_PATHS;
            }
        }
        let save = sqlx::query(
            "insert into named_paths (session_id, paths, searched, is_complete) values ($1, $2, $3, $4)
             on conflict (session_id) do update set paths = $2, searched = $3, is_complete = $4",
        );
        let save =
            save.bind(session).bind(Vec::from_iter(self.paths)).bind(Vec::from_iter(self.searched));
        save.bind(self.is_complete).execute(tx.conn()).await?;
        Ok(())
    }
}
