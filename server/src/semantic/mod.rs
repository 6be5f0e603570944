//! Semantic search: prose is embedded in the background, and compared with a question in memory.

pub mod coverage;
mod endpoint;
mod follower;
pub mod http;
mod hub;
mod model;
mod options;
pub mod passages;
pub mod shelf;
pub mod store;

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::Notify;

pub use follower::follow;
pub use options::Options;

use self::model::Models;
use self::shelf::Shelves;
use crate::app::App;
use crate::error::Error;
use crate::ids::OrgId;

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
pub fn unload(app: &App, org: OrgId) {
    if let Some(semantic) = &app.semantic {
        semantic.shelves.unload(org);
    }
}
