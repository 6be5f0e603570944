//! Reports that sum over many sessions, such as token usage and its cost.

pub mod usage;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_db::Db;

/// What reports need.
#[derive(Clone)]
pub struct Reports {
    pub db: Db,
    pub reads: Arc<Reads>,
}
