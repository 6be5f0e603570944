//! The one place that lists the harnesses.

use rookery_protocol::Agent;
use serde::{Deserialize, Serialize};

use crate::claude::{self, Claude};
use crate::codex::{self, Codex};
use crate::context::Context;
use crate::gemini::Gemini;
use crate::json::Json;
use crate::{Facts, neutral, opencode};

/// What a harness's module remembers between records.
#[derive(Serialize, Deserialize)]
pub enum Harness {
    Claude(Claude),
    Codex(Box<Codex>),
    Opencode,
    Gemini(Gemini),
    /// Its format is not known, so its records are only counted.
    Devin,
    Neutral,
}

impl Harness {
    pub fn new(agent: Agent) -> Self {
        match agent {
            Agent::Claude => Self::Claude(Claude::default()),
            Agent::Codex => Self::Codex(Box::default()),
            Agent::Opencode => Self::Opencode,
            Agent::Gemini => Self::Gemini(Gemini::default()),
            Agent::Devin => Self::Devin,
            Agent::Custom | Agent::Flow => Self::Neutral,
        }
    }

    pub fn read(&mut self, record: Json, cx: &mut Context) {
        match self {
            Self::Claude(claude) => claude.read(record, cx),
            Self::Codex(codex) => codex.read(record, cx),
            Self::Opencode => opencode::read(record, cx),
            Self::Gemini(gemini) => gemini.read(record, cx),
            Self::Devin => cx.unknown(&["devin"]),
            Self::Neutral => neutral::read(record, cx),
        }
    }
}

impl Facts {
    /// What a `SourceRole::Metadata` source says. Whatever cannot be read says nothing.
    pub fn of_metadata(agent: Agent, bytes: &[u8]) -> Self {
        match agent {
            Agent::Claude => claude::metadata(bytes),
            Agent::Codex => codex::metadata(bytes),
            _ => Self::default(),
        }
    }
}
