//! The steps that all harnesses share. Each one's own commands and files are in its module.

mod claude;
mod codex;
mod codex_trust;
mod devin;
mod gemini;
mod opencode;

use std::path::PathBuf;

use rookery_protocol::Agent;

use super::bundle::Plugin;
use super::{Plan, duplicates, fault, program, settings};
use crate::Result;
use crate::check::{Check, Health};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Missing,
    Outdated,
    Disabled,
    /// Installed for some projects, but not this one.
    Elsewhere,
    ThisProject,
    Everywhere,
}

pub trait Harness: Sync {
    fn agent(&self) -> Agent;
    /// Reads files and runs nothing.
    fn state(&self, plan: &Plan) -> Result<State>;
    fn install(&self, plan: &Plan, state: State) -> Result<()>;
    fn remove(&self, plan: &Plan) -> Result<()>;
    /// Where a person could have added Rookery by hand.
    fn settings_files(&self, plan: &Plan) -> Vec<PathBuf>;

    /// What else decides whether an installed plugin works.
    fn further_checks(&self, _: &Plan) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }

    fn has_project_scope(&self) -> bool {
        true
    }
}

type Step = fn(&Plan, &dyn Harness) -> Result<Vec<Check>>;

/// Takes the step for the chosen harnesses side by side, so that none can stop another.
pub fn each(plan: &Plan, step: Step) -> Vec<Check> {
    let all: [&dyn Harness; 5] =
        [&claude::Claude, &codex::Codex, &opencode::Opencode, &gemini::Gemini, &devin::Devin];
    let chosen = all.into_iter().filter(|harness| match plan.agents.as_slice() {
        [] => is_found(plan, *harness),
        agents => agents.contains(&harness.agent()),
    });
    let findings: Vec<_> = std::thread::scope(|scope| {
        let take = |it| {
            let own = |plan: Plan| {
                step(&plan, it).unwrap_or_else(|problem| vec![fault(&name(&plan, it), problem)])
            };
            plugins(plan, it).into_iter().flat_map(own).collect::<Vec<_>>()
        };
        let threads: Vec<_> = chosen.map(|harness| scope.spawn(move || take(harness))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default()).collect()
    });
    if findings.is_empty() {
        let detail = format!("none of {} is on PATH", super::local_names());
        return vec![Check::warning("harnesses", detail, "install one, and run `rookery setup`")];
    }
    findings
}

/// A plan for each plugin to act on. Flow's is among them if it is asked for, or there already.
fn plugins(plan: &Plan, harness: &dyn Harness) -> Vec<Plan> {
    let flow = Plan { plugin: Plugin::Flow, ..plan.clone() };
    // Devin CLI does not tell its hooks which subagent they are in, which a reviewer needs.
    let has_flow = harness.agent() != Agent::Devin
        && (plan.wants_flow || harness.state(&flow).is_ok_and(|it| it != State::Missing));
    [(plan.plugin == Plugin::Core).then(|| plan.clone()), has_flow.then_some(flow)]
        .into_iter()
        .flatten()
        .collect()
}

fn is_found(plan: &Plan, harness: &dyn Harness) -> bool {
    program::find(harness.agent().as_str()).is_some()
        || harness.state(plan).is_ok_and(|state| state != State::Missing)
}

fn name(plan: &Plan, harness: &dyn Harness) -> String {
    format!("{} {}plugin", harness.agent(), if plan.plugin == Plugin::Flow { "flow " } else { "" })
}

fn without_project_scope(plan: &Plan, harness: &dyn Harness, flag: &str) -> Vec<Check> {
    let agent = harness.agent();
    vec![Check::warning(
        name(plan, harness),
        format!("left as it is, because {agent} cannot install a plugin for one project"),
        format!("for every project, run `rookery setup {flag}--agent {agent}`"),
    )]
}

pub fn install(plan: &Plan, harness: &dyn Harness) -> Result<Vec<Check>> {
    if plan.only_project && !harness.has_project_scope() {
        return Ok(without_project_scope(plan, harness, ""));
    }
    let state = harness.state(plan)?;
    let is_done = state == State::Everywhere || plan.only_project && state == State::ThisProject;
    if !is_done {
        harness.install(plan, state)?;
    }
    let mut findings = check(plan, harness)?;
    // The rest is for the person to do: setup has not failed.
    for finding in findings.iter_mut().skip(1).filter(|it| it.health == Health::Fault) {
        finding.health = Health::Warning;
    }
    if let Some(plugin) = findings.first_mut().filter(|it| it.health == Health::Ok) {
        plugin.detail += if is_done { " already" } else { "; new sessions will load it" };
    }
    Ok(findings)
}

/// The first finding is about the plugin itself.
pub fn check(plan: &Plan, harness: &dyn Harness) -> Result<Vec<Check>> {
    let name = name(plan, harness);
    let agent = harness.agent();
    let state = harness.state(plan)?;
    let flag = if plan.plugin == Plugin::Flow { " --flow" } else { "" };
    let fix = format!("run `rookery setup{flag} --agent {agent}`");
    let mut findings = vec![match state {
        State::Missing => Check::fault(name, "not installed", fix),
        State::Outdated => Check::fault(name, "outdated or altered", fix),
        State::Disabled => Check::fault(
            name,
            "disabled",
            format!("{fix}, or enable it in this project's settings"),
        ),
        State::Elsewhere => {
            let fix = format!("{fix}, with `--project` for this one alone");
            Check::warning(name, "installed only for other projects", fix)
        }
        State::ThisProject => Check::ok(name, format!("installed for {}", plan.project.display())),
        State::Everywhere => Check::ok(name, "installed for every project"),
    }];
    if plan.plugin == Plugin::Flow {
        return Ok(findings);
    }
    if state != State::Missing {
        findings.extend(harness.further_checks(plan)?);
    }
    findings.extend(duplicate_checks(plan, harness));
    Ok(findings)
}

fn duplicate_checks(plan: &Plan, harness: &dyn Harness) -> Vec<Check> {
    let name = format!("{} duplicate", harness.agent());
    let mut files = harness.settings_files(plan);
    // In the home folder, the project's files are the user's.
    files.sort();
    files.dedup();
    let check = |file: &PathBuf| match settings::read(file) {
        Err(problem) => Some(Check::warning(&name, problem.detail, problem.hint)),
        Ok(settings) => {
            let found = duplicates::find(&settings, &plan.project);
            let detail = format!("{} also has {}", file.display(), found.join(" and "));
            let fix = "take that out; the plugin from `rookery setup` does the same work";
            (!found.is_empty()).then(|| Check::fault(&name, detail, fix))
        }
    };
    files.iter().filter_map(check).collect()
}

pub fn remove(plan: &Plan, harness: &dyn Harness) -> Result<Vec<Check>> {
    if plan.only_project && !harness.has_project_scope() {
        return Ok(without_project_scope(plan, harness, "--remove "));
    }
    let before = harness.state(plan)?;
    harness.remove(plan)?;
    Ok(vec![match (before, harness.state(plan)?) {
        (_, State::Everywhere) => Check::warning(
            name(plan, harness),
            "still installed for every project",
            "run `rookery setup --remove` without `--project`",
        ),
        (State::Missing, _) => Check::ok(name(plan, harness), "was not installed"),
        _ => Check::ok(name(plan, harness), "removed"),
    }])
}
