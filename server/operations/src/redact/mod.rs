//! Asking for a redaction, and carrying it out in the background.
pub mod free_text;
pub mod job;
pub mod note;
pub mod request;
pub mod upgrade;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_archive::Objects;
use rookery_db::Db;
use rookery_search::indexing::Indexes;

/// What requests to mask stored text need.
#[derive(Clone)]
pub struct Redactions {
    pub db: Db,
    pub objects: Arc<Objects>,
    pub indexes: Arc<Indexes>,
    pub reads: Arc<Reads>,
}
