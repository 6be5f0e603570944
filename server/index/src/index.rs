//! The handle to one organization's index.

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::storage::directory;
use crate::storage::snapshot::Store;
use crate::view::View;
use crate::{
    Excerpting, Hit, Page, Paging, Pattern, Progress, Ranked, Scope, SessionMatches, Writer, grep,
    search,
};

/// Clones share one index. Without a writer it holds no thread. Every method blocks.
#[derive(Clone)]
pub struct Index {
    store: Arc<Store>,
}

impl Index {
    /// Opens the index in `dir`, reading all of it once to check it. It is a cache, so one that is
    /// missing, unreadable or of another layout is replaced by an empty one.
    pub fn open(dir: &Path) -> Result<Self> {
        match directory::open(dir).and_then(Store::load) {
            Ok(store) => Ok(Self { store }),
            Err(_) => Self::recreate(dir),
        }
    }

    /// Wipes the index in `dir` and opens an empty one. Older handles go on answering from what
    /// they saw last, and their writers fail.
    pub fn recreate(dir: &Path) -> Result<Self> {
        Ok(Self { store: Store::load(directory::create(dir)?)? })
    }

    /// Reads all of it. A merge may take a file away meanwhile, so one failure proves nothing.
    pub fn is_intact(&self) -> bool {
        (0..3).any(|_| self.store.index.validate_checksum().is_ok_and(|failed| failed.is_empty()))
    }

    /// That of the last commit that queries see.
    pub fn progress(&self) -> Option<Progress> {
        self.store.snapshot().progress.clone()
    }

    /// Fails while another writer is open on this index.
    pub fn writer(&self) -> Result<Writer> {
        Writer::open(Arc::clone(&self.store))
    }

    /// Matching lines, newest message first.
    pub fn grep(
        &self,
        pattern: &Pattern,
        excerpting: Excerpting,
        scope: &Scope,
        paging: &Paging,
    ) -> Result<Page<Hit>> {
        grep::lines(&View::new(&self.store.snapshot(), scope)?, pattern, excerpting, paging)
    }

    /// Sessions with a match, newest match first. Nothing is folded.
    pub fn grep_sessions(
        &self,
        pattern: &Pattern,
        count: bool,
        scope: &Scope,
        paging: &Paging,
    ) -> Result<Page<SessionMatches>> {
        grep::sessions(&View::new(&self.store.snapshot(), scope)?, pattern, count, paging)
    }

    /// The messages that best answer a question, spread over sessions.
    pub fn search(&self, query: &str, scope: &Scope, paging: &Paging) -> Result<Ranked> {
        search::search(&View::new(&self.store.snapshot(), scope)?, query, paging)
    }
}
