//! How a user looks at and changes the rules on what leaves this device. The gate applies them.

pub mod edit;
pub mod explain;
pub mod sharing;
pub mod withdraw;

use std::collections::HashSet;

use rookery_protocol::directories;
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::{Stage, StoredSources};

pub use crate::gate::rules::{Line, Setting, pause, unpause};

use crate::error::{Result, io_problem};
use crate::http::Client;

/// Who can see a session of this mode.
pub fn audience(mode: Mode) -> &'static str {
    match mode {
        Mode::Allow => "the organization, or the teams that its policy names",
        Mode::Private => "you alone",
        Mode::Local => "you alone, on this device's personal server",
        Mode::Deny => "nobody; it stays on this device",
    }
}

/// The keys of the sources that the server holds from this device.
fn shipped_keys(client: &Client) -> Result<HashSet<String>> {
    let StoredSources { sources, .. } = client.get("/v1/sync/sources")?;
    Ok(sources
        .into_iter()
        .filter(|source| source.stage != Stage::Erased)
        .map(|source| source.key)
        .collect())
}

fn absolute(path: &str) -> Result<String> {
    let absolute = std::path::absolute(path).map_err(io_problem("find", path.as_ref()))?;
    Ok(directories::normalized(&absolute.to_string_lossy()))
}
