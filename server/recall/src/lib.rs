//! Brings the team's experience to an agent: what fixed an error before, who else is editing a
//! file, and the lessons that people have approved.
//!
//! Parsing derives the facts, through [`collector`]. A hook asks for [`notes`], and the daemon's
//! [`watch`] list spares it that request when there is nothing to say.

mod answer;
pub mod collector;
pub mod erase;
pub mod fixes;
pub mod lessons;
pub mod notes;
pub mod overlaps;
mod reader;
mod repo_filter;
pub mod settings;
pub mod stats;
pub mod watch;
mod wording;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_bus::Bus;
use rookery_db::Db;

/// What notes and the questions about them need.
#[derive(Clone)]
pub struct Recall {
    pub db: Db,
    pub reads: Arc<Reads>,
    pub bus: Bus,
}
