//! Finds the sessions behind a commit, a pull request or a line of code.
//!
//! Parsing stores a small record, called a clue, of each edit, commit and pull request in a session.
//! A device describes what is in git, and that description is matched against the clues.

pub mod blame;
mod clue;
mod clue_set;
pub mod clues;
pub mod erase;
mod line_origins;
mod matching;
mod nearby;
mod render;
pub mod sessions;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_db::Db;
use rookery_limits::scheduler::Scheduler;
use rookery_sessions::bitmaps::SessionBitmaps;

/// What tracing a commit or a line needs.
#[derive(Clone)]
pub struct Tracer {
    pub db: Db,
    pub bitmaps: Arc<SessionBitmaps>,
    pub scheduler: Arc<Scheduler>,
    pub reads: Arc<Reads>,
}
