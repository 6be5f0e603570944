//! Installs into opencode, as one file in a plugins folder. That file registers the MCP server and
//! the skill.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rookery_protocol::Agent;

use super::{InstallState, Installer};
use crate::check::Check;
use crate::error::Result;
use crate::files;
use crate::setup::SetupPlan;
use crate::setup::plugin_files::{self, PluginFiles};
use crate::setup::program::Program;

pub struct Opencode;

fn file_name(plan: &SetupPlan) -> String {
    format!("{}.js", plan.plugin.name())
}

fn user_folder(plan: &SetupPlan) -> PathBuf {
    plan.folder_of("XDG_CONFIG_HOME", ".config").join("opencode")
}

fn user_plugins(plan: &SetupPlan) -> PathBuf {
    user_folder(plan).join("plugins")
}

fn project_plugins(project: &Path) -> PathBuf {
    project.join(".opencode/plugins")
}

/// opencode keeps no list of the projects that have the plugin, and `--remove` needs one.
fn project_list(plan: &SetupPlan) -> PathBuf {
    plan.source(Agent::Opencode).with_extension("projects.json")
}

fn projects(plan: &SetupPlan) -> Result<BTreeSet<PathBuf>> {
    let mut projects: BTreeSet<PathBuf> =
        files::read_json(&project_list(plan), "delete it")?.unwrap_or_default();
    projects.insert(plan.project.clone());
    projects.retain(|project| project_plugins(project).join(file_name(plan)).exists());
    Ok(projects)
}

fn remove_from_projects(plan: &SetupPlan) -> Result<()> {
    let mut chosen = projects(plan)?
        .into_iter()
        .filter(|project| !plan.only_project || *project == plan.project);
    chosen.try_for_each(|project| {
        plugin_files::delete(&project_plugins(&project).join(file_name(plan)))
    })
}

impl Installer for Opencode {
    fn agent(&self) -> Agent {
        Agent::Opencode
    }

    fn state(&self, plan: &SetupPlan) -> Result<InstallState> {
        let places = [
            (user_plugins(plan), InstallState::Everywhere),
            (project_plugins(&plan.project), InstallState::ThisProject),
        ];
        let is_current = |folder: &Path| {
            PluginFiles::plugin(plan, Agent::Opencode).is_in(folder)
                && PluginFiles::skill().is_in(&plan.folder)
        };
        Ok(match places.into_iter().find(|(folder, _)| folder.join(file_name(plan)).exists()) {
            Some((folder, state)) if is_current(&folder) => state,
            Some(_) => InstallState::Outdated,
            None if projects(plan)?.is_empty() => InstallState::Missing,
            None => InstallState::Elsewhere,
        })
    }

    fn install(&self, plan: &SetupPlan, state: InstallState) -> Result<()> {
        if state == InstallState::Missing {
            Program::new(plan, "opencode")?;
        }
        let plugin = PluginFiles::plugin(plan, Agent::Opencode);
        PluginFiles::skill().write(&plan.folder)?;
        if plan.only_project && !user_plugins(plan).join(file_name(plan)).exists() {
            plugin.write(&project_plugins(&plan.project))?;
            let list = serde_json::to_string(&projects(plan)?).unwrap_or_default();
            return plugin_files::write(&project_list(plan), &list).map(drop);
        }
        plugin.write(&user_plugins(plan))?;
        // opencode would load both.
        remove_from_projects(plan)
    }

    fn remove(&self, plan: &SetupPlan) -> Result<()> {
        if !plan.only_project {
            plugin_files::delete(&user_plugins(plan).join(file_name(plan)))?;
        }
        remove_from_projects(plan)
    }

    fn settings_files(&self, plan: &SetupPlan) -> Vec<PathBuf> {
        let folders = [user_folder(plan), plan.project.clone(), plan.project.join(".opencode")];
        folders
            .iter()
            .flat_map(|folder| [folder.join("opencode.json"), folder.join("opencode.jsonc")])
            .collect()
    }

    /// Looks for copies of the plugin, under any name.
    fn extra_checks(&self, plan: &SetupPlan) -> Result<Vec<Check>> {
        let folders = [user_folder(plan), plan.project.join(".opencode")];
        let folders =
            folders.iter().flat_map(|folder| [folder.join("plugins"), folder.join("plugin")]);
        let mut copies: Vec<_> = folders
            .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten())
            .map(|entry| entry.path())
            .filter(|file| {
                file.extension().is_some_and(|extension| extension == "js" || extension == "ts")
            })
            .filter(|file| {
                std::fs::read_to_string(file)
                    .is_ok_and(|text| text.contains("ROOKERY_OPENCODE_SESSION"))
            })
            .collect();
        copies.sort_by_key(|file| !file.ends_with(Path::new("plugins").join(file_name(plan))));
        let duplicate = |file: &PathBuf| {
            let detail = format!("{} is a second copy of the plugin", file.display());
            Check::fault("opencode duplicate", detail, "delete that file")
        };
        Ok(copies.iter().skip(1).map(duplicate).collect())
    }
}
