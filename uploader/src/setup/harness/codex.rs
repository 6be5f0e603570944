//! Codex: a plugin from a local marketplace, in Claude Code's layout.

use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use serde_json::Value;

use super::{Harness, State, codex_trust};
use crate::Result;
use crate::check::Check;
use crate::setup::bundle::{self, Bundle, Plugin};
use crate::setup::program::{Program, is_same};
use crate::setup::{Plan, as_text, flow, settings};

pub struct Codex;

fn folder(plan: &Plan) -> PathBuf {
    plan.folder_of("CODEX_HOME", ".codex")
}

fn config(plan: &Plan) -> Result<Value> {
    settings::read(&folder(plan).join("config.toml"))
}

fn source(plan: &Plan) -> PathBuf {
    plan.source(Agent::Codex)
}

fn known_source<'a>(plan: &Plan, config: &'a Value) -> Option<&'a Path> {
    config["marketplaces"][&plan.plugin.marketplace()]["source"].as_str().map(Path::new)
}

/// The copy that Codex runs. The last part is the manifest's version.
fn copy(plan: &Plan) -> PathBuf {
    folder(plan)
        .join("plugins/cache")
        .join(plan.plugin.marketplace())
        .join(plan.plugin.name())
        .join("1.0.0")
}

fn copy_digest(plan: &Plan) -> String {
    Bundle::plugin(plan, Agent::Codex).digest_of(&copy(plan))
}

fn reviewer(plan: &Plan) -> Option<PathBuf> {
    (plan.plugin == Plugin::Flow)
        .then(|| folder(plan).join(format!("agents/{}.toml", crate::flow::REVIEWER)))
}

impl Harness for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn state(&self, plan: &Plan) -> Result<State> {
        let config = config(plan)?;
        let plugin = Bundle::plugin(plan, Agent::Codex);
        let is_current = known_source(plan, &config)
            .is_some_and(|known| is_same(known, &source(plan)))
            && Bundle::catalog(plan.plugin).is_in(&source(plan))
            && plugin.is_in(&source(plan).join(plan.plugin.name()))
            && plugin.is_in(&copy(plan))
            && reviewer(plan).is_none_or(|it| bundle::holds(&it, &flow::codex_reviewer()));
        Ok(match &config["plugins"][&plan.plugin.id()] {
            Value::Null => State::Missing,
            _ if !is_current => State::Outdated,
            entry if entry["enabled"] == false => State::Disabled,
            _ => State::Everywhere,
        })
    }

    fn install(&self, plan: &Plan, state: State) -> Result<()> {
        let codex = Program::new(plan, "codex")?;
        let config = config(plan)?;
        let source = source(plan);
        let plugin = Bundle::plugin(plan, Agent::Codex);
        if state == State::Outdated && plan.plugin == Plugin::Core && copy(plan).is_dir() {
            codex_trust::remember(plan, &config, &copy_digest(plan))?;
        }
        Bundle::catalog(plan.plugin).write(&source)?;
        plugin.write(&source.join(plan.plugin.name()))?;
        if known_source(plan, &config).is_some_and(|known| !is_same(known, &source)) {
            codex.run(&["plugin", "marketplace", "remove", &plan.plugin.marketplace()])?;
        }
        // Codex refuses a CODEX_HOME that does not exist yet.
        crate::home::create_folder(&folder(plan))?;
        reviewer(plan).map(|it| bundle::write(&it, &flow::codex_reviewer())).transpose()?;
        codex.run(&["plugin", "marketplace", "add", as_text(&source)?])?;
        codex.run(&["plugin", "add", &plan.plugin.id()])
    }

    fn remove(&self, plan: &Plan) -> Result<()> {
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
        reviewer(plan).map_or(Ok(()), |it| bundle::delete(&it))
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
