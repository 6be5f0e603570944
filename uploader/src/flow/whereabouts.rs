//! Where a call of a Flow tool comes from. The relay cannot know; the hook before the call does.

use std::path::PathBuf;

use rookery_protocol::presence::CallingSession;
use serde::{Deserialize, Serialize};

use crate::{Result, home, io_problem};

#[derive(Serialize, Deserialize)]
pub struct Whereabouts {
    pub directory: PathBuf,
    pub is_reviewer: bool,
}

fn path(caller: &CallingSession) -> Result<PathBuf> {
    let subagent = caller.subagent_id.as_deref().unwrap_or_default();
    Ok(home::state_folder()?.join("marks").join(format!("{}+{subagent}.flow", caller.session_id)))
}

impl Whereabouts {
    pub fn note(&self, caller: &CallingSession) -> Result<()> {
        home::write_unsynced(&path(caller)?, &serde_json::to_vec(self).unwrap_or_default())
    }

    /// With no word from a hook, this process's own folder.
    pub fn of(caller: Option<&CallingSession>) -> Result<Self> {
        let noted = caller.and_then(|it| home::read_json(&path(it).ok()?, "").ok()?);
        noted.map_or_else(Self::here, Ok)
    }

    pub fn here() -> Result<Self> {
        let directory =
            std::env::current_dir().map_err(io_problem("find", "the current folder".as_ref()))?;
        Ok(Self { directory, is_reviewer: false })
    }
}
