//! What an enrollment remembers about a personal server that Rookery starts itself.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How the server was started. A service has neither this shell's `PATH` nor its variables.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchSettings {
    pub program: PathBuf,
    /// `ROOKERY_PG_BIN`.
    pub postgres: Option<PathBuf>,
    /// The folder on `PATH` that has PostgreSQL's programs.
    pub path_entry: Option<PathBuf>,
    /// By `rookery local down`, so nothing starts it unasked.
    pub is_stopped: bool,
}
