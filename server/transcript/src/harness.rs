//! The one place that lists the harnesses.

use rookery_protocol::Agent;
use serde::{Deserialize, Serialize};

use crate::claude::{self, Claude};
use crate::codex::{self, Codex};
use crate::context::Context;
use crate::gemini::Gemini;
use crate::json::Json;
use crate::{
    Facts, aider, amp, antigravity, cline, copilot, cursor, devin, droid, neutral, opencode, pi,
    qwen,
};

/// What some harnesses' modules remember between records. Most need no more than the context has.
#[derive(Serialize, Deserialize)]
pub struct Harness {
    agent: Agent,
    claude: Claude,
    codex: Codex,
    gemini: Gemini,
}

impl Harness {
    pub fn new(agent: Agent) -> Self {
        Self {
            agent,
            claude: Claude::default(),
            codex: Codex::default(),
            gemini: Gemini::default(),
        }
    }

    pub fn read(&mut self, record: Json, cx: &mut Context) {
        match self.agent {
            Agent::Claude => self.claude.read(record, cx),
            Agent::Codex => self.codex.read(record, cx),
            Agent::Gemini => self.gemini.read(record, cx),
            Agent::Opencode => opencode::read(record, cx),
            Agent::Aider => aider::read(record, cx),
            Agent::Amp => amp::read(record, cx),
            Agent::Antigravity => antigravity::read(record, cx),
            Agent::Cline => cline::read(record, cx),
            Agent::Copilot => copilot::read(record, cx),
            Agent::Cursor => cursor::read(record, cx),
            Agent::Devin => devin::read(record, cx),
            Agent::Droid => droid::read(record, cx),
            Agent::Pi => pi::read(record, cx),
            Agent::Qwen => qwen::read(record, cx),
            Agent::Custom | Agent::Flow => neutral::read(record, cx),
        }
    }
}

impl Facts {
    /// What a `SourceRole::Metadata` source says. Whatever cannot be read says nothing.
    pub fn of_metadata(agent: Agent, bytes: &[u8]) -> Self {
        match agent {
            Agent::Claude => claude::metadata(bytes),
            Agent::Codex => codex::metadata(bytes),
            Agent::Droid => droid::metadata(bytes),
            Agent::Antigravity => antigravity::metadata(bytes),
            _ => Self::default(),
        }
    }
}
