//! Devin CLI: a plugin in Claude Code's form. Devin keeps no list that can be read, so setup keeps
//! a note of having installed it.

use std::path::PathBuf;

use rookery_protocol::Agent;

use super::{Harness, State};
use crate::Result;
use crate::setup::bundle::{self, Bundle, Plugin};
use crate::setup::program::Program;
use crate::setup::{Plan, as_text};

pub struct Devin;

fn note(plan: &Plan) -> PathBuf {
    plan.source(Agent::Devin).with_extension("installed")
}

impl Harness for Devin {
    fn agent(&self) -> Agent {
        Agent::Devin
    }

    fn state(&self, plan: &Plan) -> Result<State> {
        Ok(match Bundle::plugin(plan, Agent::Devin).is_in(&plan.source(Agent::Devin)) {
            _ if !note(plan).exists() => State::Missing,
            true => State::Everywhere,
            false => State::Outdated,
        })
    }

    fn install(&self, plan: &Plan, _: State) -> Result<()> {
        let source = plan.source(Agent::Devin);
        Bundle::plugin(plan, Agent::Devin).write(&source)?;
        // Without `--local` it would also go to cloud sessions, where the launcher is not.
        Program::new(plan, "devin")?.run(&[
            "plugins",
            "install",
            "--local",
            as_text(&source)?,
            "-y",
        ])?;
        bundle::write(&note(plan), "").map(drop)
    }

    fn remove(&self, plan: &Plan) -> Result<()> {
        if note(plan).exists() {
            Program::new(plan, "devin")?.run(&["plugins", "remove", Plugin::Core.name(), "-y"])?;
        }
        bundle::delete(&note(plan))
    }

    fn settings_files(&self, plan: &Plan) -> Vec<PathBuf> {
        vec![plan.folder_of("XDG_CONFIG_HOME", ".config").join("devin/config.json")]
    }

    fn has_project_scope(&self) -> bool {
        false
    }
}
