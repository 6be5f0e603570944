//! Lists sessions, and reads their messages, their archived files and what parsing skipped.

pub mod details;
pub mod diagnostics;
pub mod export;
pub mod files;
pub mod handoff;
pub mod raw;
pub mod read;
mod render;
mod session_info;
pub mod sessions;
pub mod window;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_archive::Objects;
use rookery_db::Db;
use rookery_sessions::bitmaps::SessionBitmaps;

/// What listing and reading sessions need.
#[derive(Clone)]
pub struct Transcripts {
    pub db: Db,
    pub bitmaps: Arc<SessionBitmaps>,
    pub objects: Arc<Objects>,
    pub reads: Arc<Reads>,
}
