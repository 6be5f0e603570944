//! opencode: one file in a plugins folder, which registers the MCP server and the skill itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rookery_protocol::Agent;

use super::{Harness, State};
use crate::check::Check;
use crate::setup::Plan;
use crate::setup::bundle::{self, Bundle};
use crate::setup::program::Program;
use crate::{Result, home};

pub struct Opencode;

fn file_name(plan: &Plan) -> String {
    format!("{}.js", plan.plugin.name())
}

fn user_folder(plan: &Plan) -> PathBuf {
    plan.folder_of("XDG_CONFIG_HOME", ".config").join("opencode")
}

fn user_plugins(plan: &Plan) -> PathBuf {
    user_folder(plan).join("plugins")
}

fn project_plugins(project: &Path) -> PathBuf {
    project.join(".opencode/plugins")
}

/// opencode keeps no list of the projects that have the plugin, and `--remove` needs one.
fn project_list(plan: &Plan) -> PathBuf {
    plan.source(Agent::Opencode).with_extension("projects.json")
}

fn projects(plan: &Plan) -> Result<BTreeSet<PathBuf>> {
    let mut projects: BTreeSet<PathBuf> =
        home::read_json(&project_list(plan), "delete it")?.unwrap_or_default();
    projects.insert(plan.project.clone());
    projects.retain(|project| project_plugins(project).join(file_name(plan)).exists());
    Ok(projects)
}

fn remove_from_projects(plan: &Plan) -> Result<()> {
    let mut chosen =
        projects(plan)?.into_iter().filter(|it| !plan.only_project || *it == plan.project);
    chosen.try_for_each(|project| bundle::delete(&project_plugins(&project).join(file_name(plan))))
}

impl Harness for Opencode {
    fn agent(&self) -> Agent {
        Agent::Opencode
    }

    fn state(&self, plan: &Plan) -> Result<State> {
        let places = [
            (user_plugins(plan), State::Everywhere),
            (project_plugins(&plan.project), State::ThisProject),
        ];
        let is_current = |folder: &Path| {
            Bundle::plugin(plan, Agent::Opencode).is_in(folder)
                && Bundle::skill().is_in(&plan.folder)
        };
        Ok(match places.into_iter().find(|(folder, _)| folder.join(file_name(plan)).exists()) {
            Some((folder, state)) if is_current(&folder) => state,
            Some(_) => State::Outdated,
            None if projects(plan)?.is_empty() => State::Missing,
            None => State::Elsewhere,
        })
    }

    fn install(&self, plan: &Plan, state: State) -> Result<()> {
        if state == State::Missing {
            Program::new(plan, "opencode")?;
        }
        let plugin = Bundle::plugin(plan, Agent::Opencode);
        Bundle::skill().write(&plan.folder)?;
        if plan.only_project && !user_plugins(plan).join(file_name(plan)).exists() {
            plugin.write(&project_plugins(&plan.project))?;
            let list = serde_json::to_string(&projects(plan)?).unwrap_or_default();
            return bundle::write(&project_list(plan), &list).map(drop);
        }
        plugin.write(&user_plugins(plan))?;
        // opencode would load both.
        remove_from_projects(plan)
    }

    fn remove(&self, plan: &Plan) -> Result<()> {
        if !plan.only_project {
            bundle::delete(&user_plugins(plan).join(file_name(plan)))?;
        }
        remove_from_projects(plan)
    }

    fn settings_files(&self, plan: &Plan) -> Vec<PathBuf> {
        let folders = [user_folder(plan), plan.project.clone(), plan.project.join(".opencode")];
        folders
            .iter()
            .flat_map(|it| [it.join("opencode.json"), it.join("opencode.jsonc")])
            .collect()
    }

    /// Looks for copies of the plugin, under any name.
    fn further_checks(&self, plan: &Plan) -> Result<Vec<Check>> {
        let folders = [user_folder(plan), plan.project.join(".opencode")];
        let folders = folders.iter().flat_map(|it| [it.join("plugins"), it.join("plugin")]);
        let mut copies: Vec<_> = folders
            .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten())
            .map(|entry| entry.path())
            .filter(|file| file.extension().is_some_and(|it| it == "js" || it == "ts"))
            .filter(|file| {
                std::fs::read_to_string(file)
                    .is_ok_and(|it| it.contains("ROOKERY_OPENCODE_SESSION"))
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
