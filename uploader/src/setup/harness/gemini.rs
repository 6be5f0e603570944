//! Gemini CLI: an extension, which is always installed for the user and then enabled by folder.

use std::path::{Path, PathBuf};

use rookery_protocol::Agent;

use super::{Harness, State};
use crate::Result;
use crate::check::Check;
use crate::setup::bundle::Bundle;
use crate::setup::program::Program;
use crate::setup::{Plan, as_text, settings};

pub struct Gemini;

fn home(plan: &Plan) -> PathBuf {
    plan.folder_of("GEMINI_CLI_HOME", "")
}

fn extensions(plan: &Plan) -> PathBuf {
    home(plan).join(".gemini/extensions")
}

/// Rules such as `/home/ana/shop/*` and `!/home/ana/*`.
fn rules(plan: &Plan) -> Result<Vec<String>> {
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

fn switch(plan: &Plan, verb: &str, scope: &str) -> Result<()> {
    let mut gemini = Program::new(plan, "gemini")?;
    if scope == "workspace" {
        gemini = gemini.inside(&plan.project);
    }
    gemini.run(&["extensions", verb, "--scope", scope, plan.plugin.name()])
}

fn uninstall(plan: &Plan) -> Result<()> {
    Program::new(plan, "gemini")?.run(&["extensions", "uninstall", plan.plugin.name()])
}

impl Harness for Gemini {
    fn agent(&self) -> Agent {
        Agent::Gemini
    }

    fn state(&self, plan: &Plan) -> Result<State> {
        let copy = extensions(plan).join(plan.plugin.name());
        let rules = rules(plan)?;
        Ok(match (is_enabled(&rules, &plan.project), is_enabled(&rules, &home(plan))) {
            _ if !copy.is_dir() => State::Missing,
            _ if !Bundle::plugin(plan, Agent::Gemini).is_in(&copy) => State::Outdated,
            (true, true) => State::Everywhere,
            (true, false) => State::ThisProject,
            (false, false) if rules.iter().any(|rule| !rule.starts_with('!')) => State::Elsewhere,
            (false, _) => State::Disabled,
        })
    }

    fn install(&self, plan: &Plan, state: State) -> Result<()> {
        let was_everywhere = state != State::Missing && is_enabled(&rules(plan)?, &home(plan));
        if state == State::Outdated {
            uninstall(plan)?;
        }
        if matches!(state, State::Missing | State::Outdated) {
            let source = plan.source(Agent::Gemini);
            Bundle::plugin(plan, Agent::Gemini).write(&source)?;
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

    fn remove(&self, plan: &Plan) -> Result<()> {
        match self.state(plan)? {
            State::Missing => Ok(()),
            _ if !plan.only_project => uninstall(plan),
            State::ThisProject => switch(plan, "disable", "workspace"),
            _ => Ok(()),
        }
    }

    fn settings_files(&self, plan: &Plan) -> Vec<PathBuf> {
        let others = std::fs::read_dir(extensions(plan)).into_iter().flatten().flatten();
        let others =
            others.filter(|other| other.file_name() != plan.plugin.name()).flat_map(|other| {
                ["gemini-extension.json", "hooks/hooks.json"].map(|file| other.path().join(file))
            });
        others
            .chain([&home(plan), &plan.project].map(|it| it.join(".gemini/settings.json")))
            .collect()
    }

    fn further_checks(&self, plan: &Plan) -> Result<Vec<Check>> {
        let mut findings = Vec::new();
        let user = settings::read(&home(plan).join(".gemini/settings.json"))?;
        if user["hooksConfig"]["enabled"] == false {
            let fix = "take `hooksConfig.enabled` out of Gemini CLI's settings";
            findings.push(Check::fault("gemini hooks", "all hooks are turned off", fix));
        }
        if plan.only_project && self.state(plan)? == State::ThisProject {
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
