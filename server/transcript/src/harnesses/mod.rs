//! One module for each harness, and the dispatch to them.

mod aider;
mod amp;
mod antigravity;
mod claude;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod custom;
mod devin;
mod droid;
mod gemini;
mod opencode;
mod pi;
mod qwen;

use rookery_protocol::Agent;
use serde::{Deserialize, Serialize};

use self::claude::Claude;
use self::codex::Codex;
pub use self::codex::{HistoryBase, HistoryEnd, script_commands};
use self::gemini::Gemini;
use crate::context::Context;
use crate::json::Json;
use crate::{Facts, exported};

/// Passes each record to its harness's module. Most of those keep state of their own between
/// records. It is saved with the parser, so a change to these fields must raise [`crate::VERSION`].
#[derive(Serialize, Deserialize)]
pub struct HarnessParser {
    agent: Agent,
    claude: Claude,
    codex: Codex,
    gemini: Gemini,
    opencode: opencode::Opencode,
    aider: aider::Aider,
    amp: amp::Amp,
    cline: cline::Cline,
    copilot: copilot::Copilot,
    pi: pi::Pi,
    qwen: qwen::Qwen,
}

impl HarnessParser {
    pub fn new(agent: Agent) -> Self {
        Self {
            agent,
            claude: Claude::default(),
            codex: Codex::default(),
            gemini: Gemini::default(),
            opencode: opencode::Opencode::default(),
            aider: aider::Aider::default(),
            amp: amp::Amp::default(),
            cline: cline::Cline::default(),
            copilot: copilot::Copilot::default(),
            pi: pi::Pi::default(),
            qwen: qwen::Qwen::default(),
        }
    }

    pub fn of_rollout(continuation_id: Option<&str>, end: Option<HistoryEnd>) -> Self {
        Self { codex: Codex::of_rollout(continuation_id, end), ..Self::new(Agent::Codex) }
    }

    pub fn read(&mut self, record: Json, cx: &mut Context) {
        match self.agent {
            _ if exported::is_exported(record.raw()) => exported::read(record, cx),
            Agent::Claude => self.claude.read(record, cx),
            Agent::Codex => self.codex.read(record, cx),
            Agent::Gemini => self.gemini.read(record, cx),
            Agent::Opencode => self.opencode.read(record, cx),
            Agent::Aider => self.aider.read(record, cx),
            Agent::Amp => self.amp.read(record, cx),
            Agent::Antigravity => antigravity::read(record, cx),
            Agent::Cline => self.cline.read(record, cx),
            Agent::Copilot => self.copilot.read(record, cx),
            Agent::Cursor => cursor::read(record, cx),
            Agent::Devin => devin::read(record, cx),
            Agent::Droid => droid::read(record, cx),
            Agent::Pi => self.pi.read(record, cx),
            Agent::Qwen => self.qwen.read(record, cx),
            Agent::Custom | Agent::Flow => custom::read(record, cx),
        }
    }
}

impl Facts {
    /// The facts in a `SourceRole::Metadata` source. An unreadable one gives none.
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
