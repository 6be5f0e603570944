//! The types for continuing a session elsewhere: its files for the same harness, or a handoff
//! summary for any other agent.

use serde::{Deserialize, Serialize};

use crate::answer::Session;
use crate::{Agent, ServerScope, SourceRole};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct FilesRequest {
    pub session: String,
    /// Where several devices have a file, take this one's copy.
    pub device: Option<String>,
}

/// The files of a session and of its subagents, one copy of each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SessionFiles {
    pub address: String,
    pub session_id: String,
    pub parent_address: Option<String>,
    pub agent: Agent,
    pub user: String,
    /// It is the caller's.
    pub own: bool,
    pub live: bool,
    /// Where it has worked, the first directory first.
    pub directories: Vec<String>,
    pub files: Vec<ArchivedFile>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ArchivedFile {
    /// With `source`, what `raw` takes to give its bytes.
    pub address: String,
    pub source: i64,
    pub role: SourceRole,
    pub device: String,
    /// Below the harness's folder, as that device stated it. Check it before writing there.
    pub path: String,
    pub bytes: u64,
}

impl SessionFiles {
    pub fn is_main(&self, file: &ArchivedFile) -> bool {
        file.address == self.address && file.role == SourceRole::Transcript
    }

    pub fn main(&self) -> Option<&ArchivedFile> {
        self.files.iter().find(|file| self.is_main(file))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct HandoffRequest {
    pub session: String,
    /// The size of a text answer; 10,000 by default.
    pub max_bytes: Option<u32>,
}

/// Some of a message. `read` has all of it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Excerpt {
    pub address: String,
    pub text: String,
}

/// A call that failed, and that no later call has made good.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OpenFailure {
    /// Of the result.
    pub address: String,
    pub call: String,
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
}

/// What another agent needs to take a session over. Lists are oldest first.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Handoff {
    pub scope: ServerScope,
    pub session: Session,
    /// The first prompt that says something.
    pub goal: Option<Excerpt>,
    /// The person's other prompts.
    pub instructions: Vec<Excerpt>,
    /// Each edited path, at its last edit.
    pub files: Vec<Excerpt>,
    /// The agent's last to-do list or plan.
    pub plan: Option<Excerpt>,
    pub last_reply: Option<Excerpt>,
    /// The last tool calls, each with how it ended.
    pub last_steps: Vec<Excerpt>,
    pub open_failures: Vec<OpenFailure>,
    pub warnings: Vec<String>,
}
