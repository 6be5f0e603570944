//! Installs into Gemini CLI, as an extension. That is always installed for the user, and then
//! enabled by folder.

use std::path::{Path, PathBuf};

use rookery_protocol::Agent;

use super::{InstallState, Installer};
use crate::check::Check;
use crate::error::Result;
use crate::setup::plugin_files::PluginFiles;
use crate::setup::program::Program;
use crate::setup::{SetupPlan, as_text, settings};

pub struct Gemini;

pub fn home(plan: &SetupPlan) -> PathBuf {
    plan.folder_of("GEMINI_CLI_HOME", "")
}

fn extensions(plan: &SetupPlan) -> PathBuf {
    home(plan).join(".gemini/extensions")
}

/// Rules such as `/home/ana/shop/*` and `!/home/ana/*`.
fn rules(plan: &SetupPlan) -> Result<Vec<String>> {
    let file = settings::read(&extensions(plan).join("extension-enablement.json"))?;
    let rules = settings::items(&file[plan.plugin.name()]["overrides"]);
    Ok(rules.filter_map(|rule| rule.as_str().map(Into::into)).collect())
}

/// The last rule that covers the folder decides.
fn is_enabled(rules: &[String], folder: &Path) -> bool {
    let covers = |rule: &&String| match rule.trim_start_matches('!') {
        tree if tree.ends_with('*') => folder.starts_with(tree.trim_end_matches('*')),
        exact => folder == Path::new(exact),
    };
    rules.iter().rfind(covers).is_none_or(|rule| !rule.starts_with('!'))
}

fn switch(plan: &SetupPlan, verb: &str, scope: &str) -> Result<()> {
    let mut gemini = Program::new(plan, "gemini")?;
    if scope == "workspace" {
        gemini = gemini.inside(&plan.project);
    }
    gemini.run(&["extensions", verb, "--scope", scope, plan.plugin.name()])
}

fn uninstall(plan: &SetupPlan) -> Result<()> {
    Program::new(plan, "gemini")?.run(&["extensions", "uninstall", plan.plugin.name()])
}

impl Installer for Gemini {
    fn agent(&self) -> Agent {
        Agent::Gemini
    }

    fn state(&self, plan: &SetupPlan) -> Result<InstallState> {
        let copy = extensions(plan).join(plan.plugin.name());
        let rules = rules(plan)?;
        Ok(match (is_enabled(&rules, &plan.project), is_enabled(&rules, &home(plan))) {
            _ if !copy.is_dir() => InstallState::Missing,
            _ if !PluginFiles::plugin(plan, Agent::Gemini).is_in(&copy) => InstallState::Outdated,
            (true, true) => InstallState::Everywhere,
            (true, false) => InstallState::ThisProject,
            (false, false) if rules.iter().any(|rule| !rule.starts_with('!')) => {
                InstallState::Elsewhere
            }
            (false, _) => InstallState::Disabled,
        })
    }

    fn install(&self, plan: &SetupPlan, state: InstallState) -> Result<()> {
        let was_everywhere =
            state != InstallState::Missing && is_enabled(&rules(plan)?, &home(plan));
        if state == InstallState::Outdated {
            uninstall(plan)?;
        }
        if matches!(state, InstallState::Missing | InstallState::Outdated) {
            let source = plan.source(Agent::Gemini);
            PluginFiles::plugin(plan, Agent::Gemini).write(&source)?;
            // `--consent` alone would mark the current folder as trusted for good. This vouches
            // only for the files just written, and only for this one command.
            Program::new(plan, "gemini")?
                .inside(&source)
                .with_variable("GEMINI_CLI_TRUST_WORKSPACE", "true")
                .run(&["extensions", "install", as_text(&source)?, "--consent"])?;
            if plan.only_project && !was_everywhere {
                switch(plan, "disable", "user")?;
            }
        } else if !plan.only_project {
            switch(plan, "enable", "user")?;
        }
        if !is_enabled(&rules(plan)?, &plan.project) {
            switch(plan, "enable", "workspace")?;
        }
        Ok(())
    }

    fn remove(&self, plan: &SetupPlan) -> Result<()> {
        match self.state(plan)? {
            InstallState::Missing => Ok(()),
            _ if !plan.only_project => uninstall(plan),
            InstallState::ThisProject => switch(plan, "disable", "workspace"),
            _ => Ok(()),
        }
    }

    fn settings_files(&self, plan: &SetupPlan) -> Vec<PathBuf> {
        let others = std::fs::read_dir(extensions(plan)).into_iter().flatten().flatten();
        let others =
            others.filter(|other| other.file_name() != plan.plugin.name()).flat_map(|other| {
                ["gemini-extension.json", "hooks/hooks.json"].map(|file| other.path().join(file))
            });
        others
            .chain([&home(plan), &plan.project].map(|folder| folder.join(".gemini/settings.json")))
            .collect()
    }

    fn extra_checks(&self, plan: &SetupPlan) -> Result<Vec<Check>> {
        let mut findings = Vec::new();
        let user = settings::read(&home(plan).join(".gemini/settings.json"))?;
        if user["hooksConfig"]["enabled"] == false {
            let fix = "take `hooksConfig.enabled` out of Gemini CLI's settings";
            findings.push(Check::fault("gemini hooks", "all hooks are turned off", fix));
        }
        if plan.only_project && self.state(plan)? == InstallState::ThisProject {
            findings.push(Check::warning(
                "gemini scope",
                "Gemini CLI has no project install: the extension is off in the rest of your home \
                 folder, but on outside it",
                "in such a project, run `gemini extensions disable --scope workspace rookery`",
            ));
        }
        Ok(findings)
    }
}
