//! Accepts requests to mask stored text, and carries them out in the background.

mod archive;
mod free_text;
pub(crate) mod job;
pub(crate) mod note;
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
