//! Installs into Codex, as a plugin from a local marketplace in Claude Code's layout.

use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use serde_json::Value;

use super::{InstallState, Installer, codex_trust};
use crate::check::Check;
use crate::error::Result;
use crate::files;
use crate::flow::REVIEWER;
use crate::setup::plugin_files::{self, Plugin, PluginFiles};
use crate::setup::program::{Program, is_same};
use crate::setup::{SetupPlan, as_text, flow, settings};

pub struct Codex;

fn folder(plan: &SetupPlan) -> PathBuf {
    plan.folder_of("CODEX_HOME", ".codex")
}

fn config(plan: &SetupPlan) -> Result<Value> {
    settings::read(&folder(plan).join("config.toml"))
}

fn source(plan: &SetupPlan) -> PathBuf {
    plan.source(Agent::Codex)
}

fn known_source<'a>(plan: &SetupPlan, config: &'a Value) -> Option<&'a Path> {
    config["marketplaces"][&plan.plugin.marketplace()]["source"].as_str().map(Path::new)
}

/// The copy that Codex runs. The last part is the manifest's version.
fn copy(plan: &SetupPlan) -> PathBuf {
    folder(plan)
        .join("plugins/cache")
        .join(plan.plugin.marketplace())
        .join(plan.plugin.name())
        .join("1.0.0")
}

fn copy_digest(plan: &SetupPlan) -> String {
    PluginFiles::plugin(plan, Agent::Codex).digest_of(&copy(plan))
}

fn reviewer(plan: &SetupPlan) -> Option<PathBuf> {
    (plan.plugin == Plugin::Flow).then(|| folder(plan).join(format!("agents/{}.toml", REVIEWER)))
}

impl Installer for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn state(&self, plan: &SetupPlan) -> Result<InstallState> {
        let config = config(plan)?;
        let plugin = PluginFiles::plugin(plan, Agent::Codex);
        let is_current = known_source(plan, &config)
            .is_some_and(|known| is_same(known, &source(plan)))
            && PluginFiles::catalog(plan.plugin).is_in(&source(plan))
            && plugin.is_in(&source(plan).join(plan.plugin.name()))
            && plugin.is_in(&copy(plan))
            && reviewer(plan)
                .is_none_or(|file| plugin_files::has_content(&file, &flow::codex_reviewer()));
        Ok(match &config["plugins"][&plan.plugin.id()] {
            Value::Null => InstallState::Missing,
            _ if !is_current => InstallState::Outdated,
            entry if entry["enabled"] == false => InstallState::Disabled,
            _ => InstallState::Everywhere,
        })
    }

    fn install(&self, plan: &SetupPlan, state: InstallState) -> Result<()> {
        let codex = Program::new(plan, "codex")?;
        let config = config(plan)?;
        let source = source(plan);
        let plugin = PluginFiles::plugin(plan, Agent::Codex);
        if state == InstallState::Outdated && plan.plugin == Plugin::Core && copy(plan).is_dir() {
            codex_trust::remember(plan, &config, &copy_digest(plan))?;
        }
        PluginFiles::catalog(plan.plugin).write(&source)?;
        plugin.write(&source.join(plan.plugin.name()))?;
        if known_source(plan, &config).is_some_and(|known| !is_same(known, &source)) {
            codex.run(&["plugin", "marketplace", "remove", &plan.plugin.marketplace()])?;
        }
        // Codex refuses a CODEX_HOME that does not exist yet.
        files::create_folder(&folder(plan))?;
        reviewer(plan)
            .map(|file| plugin_files::write(&file, &flow::codex_reviewer()))
            .transpose()?;
        codex.run(&["plugin", "marketplace", "add", as_text(&source)?])?;
        codex.run(&["plugin", "add", &plan.plugin.id()])
    }

    fn remove(&self, plan: &SetupPlan) -> Result<()> {
        let config = config(plan)?;
        if !config["plugins"][&plan.plugin.id()].is_null() {
            Program::new(plan, "codex")?.run(&["plugin", "remove", &plan.plugin.id()])?;
        }
        if known_source(plan, &config).is_some() {
            Program::new(plan, "codex")?.run(&[
                "plugin",
                "marketplace",
                "remove",
                &plan.plugin.marketplace(),
            ])?;
        }
        reviewer(plan).map_or(Ok(()), |file| plugin_files::delete(&file))
    }

    fn settings_files(&self, plan: &SetupPlan) -> Vec<PathBuf> {
        let folders = [folder(plan), plan.project.join(".codex")];
        folders
            .iter()
            .flat_map(|folder| [folder.join("config.toml"), folder.join("hooks.json")])
            .collect()
    }

    fn extra_checks(&self, plan: &SetupPlan) -> Result<Vec<Check>> {
        Ok(vec![codex_trust::check(plan, &config(plan)?, &copy_digest(plan))?])
    }

    fn has_project_scope(&self) -> bool {
        false
    }
}
