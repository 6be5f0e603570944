//! From code back to the sessions behind it. Parsing leaves clues; a commit's description is
//! matched against them.

pub mod blame;
pub mod clues;
mod matching;
pub mod render;
pub mod sessions;
mod witnesses;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_db::Db;
use rookery_limits::scheduler::Scheduler;

/// What tracing a commit or a line needs.
#[derive(Clone)]
pub struct Tracer {
    pub db: Db,
    pub scheduler: Arc<Scheduler>,
    pub reads: Arc<Reads>,
}
