//! The `resume` and `handoff` commands, which continue a session in its own harness or in another.

use std::path::PathBuf;

use clap::Args;
use rookery_protocol::resume::HandoffRequest;
use rookery_protocol::text::pluralize;
use serde_json::json;

use super::history;
use super::output::{self, Outcome};
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::query::{self, Shape};
use crate::resume::{self, ResumeOptions, Resumed};
use crate::terminal;

#[derive(Args)]
pub struct Resume {
    session: String,
    /// Where to work [default: the session's own folder if it is here, else the current one]
    #[arg(long, short = 'C', value_name = "FOLDER")]
    directory: Option<PathBuf>,
    /// Take this device's copy, where the session went on separately on several
    #[arg(long, value_name = "DEVICE")]
    from: Option<String>,
    /// If an earlier state of it is here, add the later turns to its end
    #[arg(long)]
    append: bool,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Resume {
    pub fn run(self, json: bool) -> Result<()> {
        let Self { session, directory, from, append, scope } = self;
        let scope = scope.get();
        let options = ResumeOptions { directory, from_device: from, append, scope };
        let Resumed { session, directory, command, restored } = resume::run(&session, options)?;
        if !json {
            restored.warnings.iter().for_each(|warning| output::warn(warning));
            terminal::note(&format!(
                "Restored {}, added to {}, and kept {} already here. Continue with:",
                pluralize(restored.written.len() as u64, "file"),
                restored.appended.len(),
                restored.kept.len(),
            ));
        }
        let mut data = serde_json::to_value(&restored).unwrap_or_default();
        data["scope"] = json!(query::scope_name(scope));
        data["address"] = json!(session.address);
        data["session_id"] = json!(session.session_id);
        data["agent"] = json!(session.agent);
        data["directory"] = json!(directory);
        data["command"] = json!(command);
        output::report(json, &data, || command)
    }
}

#[derive(Args)]
pub struct Handoff {
    /// A session, or `self`
    session: String,
    /// The size of the brief [default: 10000]
    #[arg(long, value_name = "N")]
    max_bytes: Option<u32>,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Handoff {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let Self { session, max_bytes, scope } = self;
        let request = HandoffRequest { session, max_bytes };
        history::ask(scope, "handoff", &request, None, json, Shape::Brief)
    }
}
