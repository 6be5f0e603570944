//! Codex: a plugin from a local marketplace, in Claude Code's layout.

use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use serde_json::Value;

use super::{Harness, State, codex_trust};
use crate::Result;
use crate::check::Check;
use crate::setup::bundle::{Bundle, MARKETPLACE, PLUGIN, PLUGIN_ID};
use crate::setup::program::{Program, is_same};
use crate::setup::{Plan, as_text, settings};

pub struct Codex;

fn folder(plan: &Plan) -> PathBuf {
    plan.folder_of("CODEX_HOME", ".codex")
}

fn config(plan: &Plan) -> Result<Value> {
    settings::read(&folder(plan).join("config.toml"))
}

fn source(plan: &Plan) -> PathBuf {
    plan.folder.join("codex")
}

fn known_source(config: &Value) -> Option<&Path> {
    config["marketplaces"][MARKETPLACE]["source"].as_str().map(Path::new)
}

/// The copy that Codex runs. The last part is the manifest's version.
fn copy(plan: &Plan) -> PathBuf {
    folder(plan).join("plugins/cache").join(MARKETPLACE).join(PLUGIN).join("1.0.0")
}

fn copy_digest(plan: &Plan) -> String {
    Bundle::plugin(plan, Agent::Codex).digest_of(&copy(plan))
}

impl Harness for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn state(&self, plan: &Plan) -> Result<State> {
        let (config, plugin) = (config(plan)?, Bundle::plugin(plan, Agent::Codex));
        let is_current = known_source(&config).is_some_and(|known| is_same(known, &source(plan)))
            && Bundle::catalog().is_in(&source(plan))
            && plugin.is_in(&source(plan).join(PLUGIN))
            && plugin.is_in(&copy(plan));
        Ok(match &config["plugins"][PLUGIN_ID] {
            Value::Null => State::Missing,
            _ if !is_current => State::Outdated,
            entry if entry["enabled"] == false => State::Disabled,
            _ => State::Everywhere,
        })
    }

    fn install(&self, plan: &Plan, state: State) -> Result<()> {
        let (codex, config, source) = (Program::new(plan, "codex")?, config(plan)?, source(plan));
        let plugin = Bundle::plugin(plan, Agent::Codex);
        if state == State::Outdated && copy(plan).is_dir() {
            codex_trust::remember(plan, &config, &copy_digest(plan))?;
        }
        Bundle::catalog().write(&source)?;
        plugin.write(&source.join(PLUGIN))?;
        if known_source(&config).is_some_and(|known| !is_same(known, &source)) {
            codex.run(&["plugin", "marketplace", "remove", MARKETPLACE])?;
        }
        // Codex refuses a CODEX_HOME that does not exist yet.
        crate::home::create_folder(&folder(plan))?;
        codex.run(&["plugin", "marketplace", "add", as_text(&source)?])?;
        codex.run(&["plugin", "add", PLUGIN_ID])
    }

    fn remove(&self, plan: &Plan) -> Result<()> {
        let config = config(plan)?;
        if !config["plugins"][PLUGIN_ID].is_null() {
            Program::new(plan, "codex")?.run(&["plugin", "remove", PLUGIN_ID])?;
        }
        if known_source(&config).is_some() {
            Program::new(plan, "codex")?.run(&["plugin", "marketplace", "remove", MARKETPLACE])?;
        }
        Ok(())
    }

    fn settings_files(&self, plan: &Plan) -> Vec<PathBuf> {
        let folders = [folder(plan), plan.project.join(".codex")];
        folders.iter().flat_map(|it| [it.join("config.toml"), it.join("hooks.json")]).collect()
    }

    fn further_checks(&self, plan: &Plan) -> Result<Vec<Check>> {
        Ok(vec![codex_trust::check(plan, &config(plan)?, &copy_digest(plan))?])
    }

    fn has_project_scope(&self) -> bool {
        false
    }
}
