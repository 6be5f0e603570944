//! The one place that lists the harnesses.

use rookery_protocol::Agent;
use serde::{Deserialize, Serialize};

use crate::Facts;
use crate::claude::{self, Claude};
use crate::codex::{self, Codex};
use crate::context::Context;
use crate::json::Json;

/// What a harness's module remembers between records.
#[derive(Serialize, Deserialize)]
pub enum Harness {
    Claude(Claude),
    Codex(Box<Codex>),
}

impl Harness {
    pub fn new(agent: Agent) -> Self {
        match agent {
            Agent::Claude | Agent::Opencode | Agent::Gemini => Self::Claude(Claude::default()),
            Agent::Codex => Self::Codex(Box::default()),
        }
    }

    pub fn read(&mut self, record: Json, cx: &mut Context) {
        match self {
            Self::Claude(claude) => claude.read(record, cx),
            Self::Codex(codex) => codex.read(record, cx),
        }
    }
}

impl Facts {
    /// What a `SourceRole::Metadata` source says. Whatever cannot be read says nothing.
    pub fn of_metadata(agent: Agent, bytes: &[u8]) -> Self {
        match agent {
            Agent::Claude | Agent::Opencode | Agent::Gemini => claude::metadata(bytes),
            Agent::Codex => codex::metadata(bytes),
        }
    }
}
