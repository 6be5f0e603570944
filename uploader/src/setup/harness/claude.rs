//! Installs into Claude Code, as a plugin from a local marketplace.

use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use serde_json::Value;

use super::{InstallState, Installer};
use crate::check::Check;
use crate::error::Result;
use crate::home;
use crate::setup::plugin_files::PluginFiles;
use crate::setup::program::{Program, is_same};
use crate::setup::{SetupPlan, as_text, settings};

pub struct Claude;

/// One line of Claude Code's list of installed plugins.
struct Installed {
    scope: String,
    project: Option<PathBuf>,
    copy: PathBuf,
}

impl Installed {
    fn all(plan: &SetupPlan) -> Result<Vec<Self>> {
        let list = settings::read(&folder(plan).join("plugins/installed_plugins.json"))?;
        let installed = |entry: &Value| Self {
            scope: entry["scope"].as_str().unwrap_or("user").into(),
            project: entry["projectPath"].as_str().map(PathBuf::from),
            copy: entry["installPath"].as_str().unwrap_or_default().into(),
        };
        Ok(settings::items(&list["plugins"][&plan.plugin.id()]).map(installed).collect())
    }

    fn is_for(&self, project: &Path) -> bool {
        self.project.as_ref().is_some_and(|own| is_same(own, project))
    }

    fn applies_to(&self, project: &Path) -> bool {
        self.project.is_none() || self.is_for(project)
    }

    fn run(&self, plan: &SetupPlan, verb: &str) -> Result<()> {
        let mut claude = Program::new(plan, "claude")?;
        if let Some(project) = &self.project {
            claude = claude.inside(project);
        }
        claude.run(&["plugin", verb, "--scope", &self.scope, &plan.plugin.id()])
    }
}

fn folder(plan: &SetupPlan) -> PathBuf {
    plan.folder_of("CLAUDE_CONFIG_DIR", ".claude")
}

fn source(plan: &SetupPlan) -> PathBuf {
    plan.source(Agent::Claude)
}

fn known_source(plan: &SetupPlan) -> Result<Option<PathBuf>> {
    let known = settings::read(&folder(plan).join("plugins/known_marketplaces.json"))?;
    Ok(known[&plan.plugin.marketplace()]["installLocation"].as_str().map(PathBuf::from))
}

/// The settings files, from the one that wins to the weakest.
pub fn layers(plan: &SetupPlan) -> [PathBuf; 3] {
    let project = plan.project.join(".claude");
    let user = folder(plan).join("settings.json");
    [project.join("settings.local.json"), project.join("settings.json"), user]
}

fn is_on(plan: &SetupPlan, pointer: &str) -> Result<bool> {
    for file in layers(plan) {
        if let Some(value) = settings::read(&file)?.pointer(pointer) {
            return Ok(*value == true);
        }
    }
    Ok(false)
}

impl Installer for Claude {
    fn agent(&self) -> Agent {
        Agent::Claude
    }

    fn state(&self, plan: &SetupPlan) -> Result<InstallState> {
        let all = Installed::all(plan)?;
        let plugin = PluginFiles::plugin(plan, Agent::Claude);
        let here: Vec<_> =
            all.iter().filter(|installed| installed.applies_to(&plan.project)).collect();
        let is_current = known_source(plan)?.is_some_and(|known| is_same(&known, &source(plan)))
            && PluginFiles::catalog(plan.plugin).is_in(&source(plan))
            && plugin.is_in(&source(plan).join(plan.plugin.name()))
            && here.iter().all(|installed| plugin.is_in(&installed.copy));
        Ok(match here.as_slice() {
            [] if all.is_empty() => InstallState::Missing,
            [] => InstallState::Elsewhere,
            _ if !is_current => InstallState::Outdated,
            _ if !is_on(plan, &format!("/enabledPlugins/{}", plan.plugin.id()))? => {
                InstallState::Disabled
            }
            _ if here.iter().any(|installed| installed.project.is_none()) => {
                InstallState::Everywhere
            }
            _ => InstallState::ThisProject,
        })
    }

    fn install(&self, plan: &SetupPlan, state: InstallState) -> Result<()> {
        let claude = Program::new(plan, "claude")?;
        let source = source(plan);
        PluginFiles::catalog(plan.plugin).write(&source)?;
        PluginFiles::plugin(plan, Agent::Claude).write(&source.join(plan.plugin.name()))?;
        if known_source(plan)?.is_some_and(|known| !is_same(&known, &source)) {
            claude.run(&["plugin", "marketplace", "remove", &plan.plugin.marketplace()])?;
        }
        claude.run(&["plugin", "marketplace", "add", as_text(&source)?])?;
        if matches!(state, InstallState::Outdated | InstallState::Disabled) {
            // The version never changes, so `plugin update` would see nothing to do.
            for stale in
                Installed::all(plan)?.iter().filter(|installed| installed.applies_to(&plan.project))
            {
                stale.run(plan, "uninstall")?;
                stale.run(plan, "install")?;
            }
        }
        if plan.only_project {
            // `local` stays out of version control, as this device's paths must.
            claude.inside(&plan.project).run(&[
                "plugin",
                "install",
                "--scope",
                "local",
                &plan.plugin.id(),
            ])
        } else {
            claude.run(&["plugin", "install", "--scope", "user", &plan.plugin.id()])
        }
    }

    fn remove(&self, plan: &SetupPlan) -> Result<()> {
        for installed in Installed::all(plan)? {
            let is_reachable = installed.project.as_ref().is_none_or(|project| project.is_dir());
            if is_reachable && (!plan.only_project || installed.is_for(&plan.project)) {
                installed.run(plan, "uninstall")?;
            }
        }
        if known_source(plan)?.is_some() && (!plan.only_project || Installed::all(plan)?.is_empty())
        {
            Program::new(plan, "claude")?.run(&[
                "plugin",
                "marketplace",
                "remove",
                &plan.plugin.marketplace(),
            ])?;
        }
        Ok(())
    }

    fn settings_files(&self, plan: &SetupPlan) -> Vec<PathBuf> {
        let beside = home::variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| plan.home.clone());
        let servers = [beside.join(".claude.json"), plan.project.join(".mcp.json")];
        layers(plan).into_iter().chain(servers).collect()
    }

    fn extra_checks(&self, plan: &SetupPlan) -> Result<Vec<Check>> {
        let fix = "take `disableAllHooks` out of Claude Code's settings";
        let off = Check::fault("claude hooks", "all hooks are turned off", fix);
        Ok(is_on(plan, "/disableAllHooks")?.then_some(off).into_iter().collect())
    }
}
