//! Installs into Devin CLI, as a plugin in Claude Code's format. Devin keeps no list that can be
//! read, so setup writes a marker file.

use std::path::PathBuf;

use rookery_protocol::Agent;

use super::{InstallState, Installer};
use crate::error::Result;
use crate::setup::plugin_files::{self, Plugin, PluginFiles};
use crate::setup::program::Program;
use crate::setup::{SetupPlan, as_text};

pub struct Devin;

fn marker_file(plan: &SetupPlan) -> PathBuf {
    plan.source(Agent::Devin).with_extension("installed")
}

impl Installer for Devin {
    fn agent(&self) -> Agent {
        Agent::Devin
    }

    fn state(&self, plan: &SetupPlan) -> Result<InstallState> {
        Ok(match PluginFiles::plugin(plan, Agent::Devin).is_in(&plan.source(Agent::Devin)) {
            _ if !marker_file(plan).exists() => InstallState::Missing,
            true => InstallState::Everywhere,
            false => InstallState::Outdated,
        })
    }

    fn install(&self, plan: &SetupPlan, _: InstallState) -> Result<()> {
        let source = plan.source(Agent::Devin);
        PluginFiles::plugin(plan, Agent::Devin).write(&source)?;
        // Without `--local` it would also go to cloud sessions, where the launcher is not.
        Program::new(plan, "devin")?.run(&[
            "plugins",
            "install",
            "--local",
            as_text(&source)?,
            "-y",
        ])?;
        plugin_files::write(&marker_file(plan), "").map(drop)
    }

    fn remove(&self, plan: &SetupPlan) -> Result<()> {
        if marker_file(plan).exists() {
            Program::new(plan, "devin")?.run(&["plugins", "remove", Plugin::Core.name(), "-y"])?;
        }
        plugin_files::delete(&marker_file(plan))
    }

    fn settings_files(&self, plan: &SetupPlan) -> Vec<PathBuf> {
        vec![plan.folder_of("XDG_CONFIG_HOME", ".config").join("devin/config.json")]
    }

    fn has_project_scope(&self) -> bool {
        false
    }
}
