//! Lets a harness call Rookery's read-only tools without asking, if its person agrees.
//!
//! Codex goes by each tool's `readOnlyHint`, and opencode asks about no MCP tool, so only Claude
//! Code and Gemini CLI need this.

mod claude;
mod gemini;

use rookery_protocol::mcp::{FLOW_TOOLS, SERVER_TOOLS};

use super::harness::{InstallState, Installer};
use super::plugin_files::Plugin;
use super::{SetupPlan, fault, settings};
use crate::check::Check;
use crate::error::Result;

/// What a harness does when its model calls a tool.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Permission {
    Asks,
    Allowed,
    /// A rule of the person's own denies it, or says to ask.
    Restricted,
}

/// Each method acts on the plugin that the plan names.
trait Permissions {
    fn installer(&self) -> &'static dyn Installer;
    fn product_name(&self) -> &'static str;
    fn permission(&self, plan: &SetupPlan, tool: &str) -> Result<Permission>;
    fn allow(&self, plan: &SetupPlan, tools: &[String]) -> Result<()>;
    /// Takes back what `allow` added, and says whether there was any.
    fn withdraw(&self, plan: &SetupPlan) -> Result<bool>;
}

/// One plugin in one harness.
struct Target {
    harness: &'static dyn Permissions,
    plan: SetupPlan,
}

impl Target {
    fn all(plan: &SetupPlan) -> Vec<Self> {
        let harnesses: [&dyn Permissions; 2] = [&claude::Claude, &gemini::Gemini];
        let chosen = harnesses.into_iter().filter(|harness| {
            plan.agents.is_empty() || plan.agents.contains(&harness.installer().agent())
        });
        let plugins: &[_] = match plan.plugin {
            Plugin::Core => &[Plugin::Core, Plugin::Flow],
            Plugin::Flow => &[Plugin::Flow],
        };
        let targets = |harness| {
            plugins
                .iter()
                .map(move |&plugin| Self { harness, plan: SetupPlan { plugin, ..plan.clone() } })
        };
        chosen.flat_map(targets).collect()
    }

    fn installed(plan: &SetupPlan) -> Vec<Self> {
        let is_installed = |target: &Self| {
            let state = target.harness.installer().state(&target.plan);
            matches!(state, Ok(InstallState::Everywhere | InstallState::ThisProject))
        };
        Self::all(plan).into_iter().filter(is_installed).collect()
    }

    fn name(&self) -> String {
        let flow = if self.plan.plugin == Plugin::Flow { "flow " } else { "" };
        format!("{} {flow}permissions", self.harness.installer().agent())
    }

    fn read_only_tools(&self) -> Vec<String> {
        let tools = match self.plan.plugin {
            Plugin::Core => SERVER_TOOLS.list(),
            Plugin::Flow => FLOW_TOOLS.list(),
        };
        let read_only =
            settings::items(&tools).filter(|tool| tool["annotations"]["readOnlyHint"] == true);
        read_only.filter_map(|tool| tool["name"].as_str().map(Into::into)).collect()
    }

    fn tools_with(&self, wanted: Permission) -> Result<Vec<String>> {
        let mut tools = Vec::new();
        for tool in self.read_only_tools() {
            tools.extend((self.harness.permission(&self.plan, &tool)? == wanted).then_some(tool));
        }
        Ok(tools)
    }

    fn check(&self) -> Result<Check> {
        let asked = self.tools_with(Permission::Asks)?.join(", ");
        if !asked.is_empty() {
            let product = self.harness.product_name();
            let detail = format!("{product} asks before each call of {asked}, which only read");
            let state = self.harness.installer().state(&self.plan)?;
            let scope = if state == InstallState::ThisProject { " --project" } else { "" };
            let fix = format!("to allow them, run `rookery setup{scope} --allow-read-tools`");
            return Ok(Check::warning(self.name(), detail, fix));
        }
        let parts = [
            ("allowed without asking", self.tools_with(Permission::Allowed)?),
            ("left to your own deny or ask rules", self.tools_with(Permission::Restricted)?),
        ];
        let parts = parts.iter().filter(|(_, tools)| !tools.is_empty());
        let parts = parts.map(|(what, tools)| format!("{what}: {}", tools.join(", ")));
        Ok(Check::ok(self.name(), parts.collect::<Vec<_>>().join("; ")))
    }

    fn or_fault(&self, check: Result<Check>) -> Check {
        check.unwrap_or_else(|problem| fault(&self.name(), problem))
    }
}

pub fn check(plan: &SetupPlan) -> Vec<Check> {
    let unreadable = |target: &Target, problem: rookery_protocol::Problem| {
        Check::warning(target.name(), problem.detail, problem.hint)
    };
    let check =
        |target: &Target| target.check().unwrap_or_else(|problem| unreadable(target, problem));
    Target::installed(plan).iter().map(check).collect()
}

/// `None` when there is nothing to offer.
pub fn question(plan: &SetupPlan) -> Option<String> {
    let mut products = Vec::new();
    let mut tools = Vec::new();
    for target in Target::installed(plan) {
        for tool in target.tools_with(Permission::Asks).unwrap_or_default() {
            products.push(target.harness.product_name());
            tools.extend((!tools.contains(&tool)).then_some(tool));
        }
    }
    products.dedup();
    (!tools.is_empty()).then(|| {
        format!(
            "These tools of Rookery only read: {}.\nLet {} use them without asking each time?",
            tools.join(", "),
            products.join(" and ")
        )
    })
}

pub fn allow(plan: &SetupPlan) -> Vec<Check> {
    let allow = |target: &Target| {
        let allowed = target.harness.allow(&target.plan, &target.read_only_tools());
        target.or_fault(allowed.and_then(|()| target.check()))
    };
    Target::installed(plan).iter().map(allow).collect()
}

pub fn withdraw(plan: &SetupPlan) -> Vec<Check> {
    let withdraw = |target: &Target| {
        let removed = || Check::ok(target.name(), "removed what setup had added");
        let withdrawn = target.harness.withdraw(&target.plan).map(|had_any| had_any.then(removed));
        withdrawn.transpose().map(|check| target.or_fault(check))
    };
    Target::all(plan).iter().filter_map(withdraw).collect()
}

/// Whether a rule's name for a tool, in which `*` stands for any text, covers this one.
fn is_match(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(start) else { return false };
    let mut parts = rest.split('*');
    let end = parts.next_back().unwrap_or_default();
    let left = parts.try_fold(name, |left, part| Some(left.split_once(part)?.1));
    left.is_some_and(|left| left.ends_with(end))
}
