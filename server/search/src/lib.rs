//! Answers `grep` and `search`, and keeps the indexes and vectors behind them up to date.

pub mod find;
mod hits;
mod hybrid;
pub mod indexing;
mod render;
mod scope;
pub mod semantic;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_common::metrics::Metrics;
use rookery_db::Db;
use rookery_limits::scheduler::Scheduler;
use rookery_sessions::bitmaps::SessionBitmaps;

use crate::indexing::Indexes;
use crate::semantic::Semantic;

/// What `grep` and `search` need.
#[derive(Clone)]
pub struct Searcher {
    pub db: Db,
    pub bitmaps: Arc<SessionBitmaps>,
    pub indexes: Arc<Indexes>,
    pub scheduler: Arc<Scheduler>,
    pub semantic: Option<Arc<Semantic>>,
    pub metrics: Arc<Metrics>,
    pub reads: Arc<Reads>,
}
