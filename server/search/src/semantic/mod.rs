//! Semantic search: prose is embedded in the background, and compared with a question in memory.

pub mod cache;
pub mod coverage;
mod endpoint;
mod follower;
mod hub;
mod model;
mod options;
pub mod passages;
pub mod store;

use std::collections::HashMap;
use std::sync::Mutex;

use rookery_common::error::Error;
use rookery_common::ids::OrgId;
use tokio::sync::Notify;

use self::cache::Shelves;
pub use self::follower::follow;
use self::model::Models;
pub use self::options::Options;

pub struct Semantic {
    pub models: Models,
    pub shelves: Shelves,
    /// Some organization has changed.
    pub nudged: Notify,
    /// Why an organization's last turn of embedding failed.
    failures: Mutex<HashMap<OrgId, String>>,
}

/// A failure as members are told of it: the models' causes, and nothing of the storage's.
pub fn cause(error: &Error) -> String {
    match error {
        Error::Internal(cause) => cause.clone(),
        _ => "the server's storage failed; its log has the cause".into(),
    }
}

/// Drops an organization's vectors from memory, once some have been erased.
pub fn unload(semantic: Option<&Semantic>, org: OrgId) {
    if let Some(semantic) = semantic {
        semantic.shelves.unload(org);
    }
}
