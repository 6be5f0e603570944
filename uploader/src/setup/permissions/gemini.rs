//! Allows tools in Gemini CLI with a policy file of the user's, because an extension may allow
//! nothing.

use std::path::PathBuf;

use serde_json::Value;

use super::{Permission, Permissions, is_match};
use crate::error::Result;
use crate::setup::harness::{InstallState, Installer, gemini};
use crate::setup::{SetupPlan, plugin_files, settings};

pub struct Gemini;

fn folder(plan: &SetupPlan) -> PathBuf {
    gemini::home(plan).join(".gemini/policies")
}

/// Among rules of one priority the first file wins, so this name puts the person's own first.
fn file(plan: &SetupPlan) -> PathBuf {
    folder(plan).join(format!("zz-{}.toml", plan.plugin.name()))
}

fn full_name(server: &str, tool: &str) -> String {
    format!("mcp_{server}_{tool}")
}

/// Whether a rule is about every call of the tool.
fn covers(rule: &Value, server: &str, tool: &str) -> bool {
    let names = settings::items(&rule["toolName"]).chain([&rule["toolName"]]);
    let mut names = names.filter_map(Value::as_str);
    let is_narrower = ["argsPattern", "subagent", "modes"].iter().any(|key| !rule[key].is_null());
    !is_narrower
        && match rule["mcpName"].as_str() {
            Some(name) => is_match(name, server) && names.any(|name| is_match(name, tool)),
            None => names.any(|name| is_match(name, &full_name(server, tool))),
        }
}

impl Permissions for Gemini {
    fn installer(&self) -> &'static dyn Installer {
        &gemini::Gemini
    }

    fn product_name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn permission(&self, plan: &SetupPlan, tool: &str) -> Result<Permission> {
        let entries = folder(plan).read_dir().into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
        files.sort();
        // Gemini CLI passes over a broken file too.
        let policies: Vec<Value> = files.iter().flat_map(|file| settings::read(file)).collect();
        let rules = policies.iter().flat_map(|policy| settings::items(&policy["rule"]));
        let rules = rules.filter(|rule| covers(rule, plan.plugin.name(), tool));
        Ok(match rules.rev().max_by_key(|rule| rule["priority"].as_u64()) {
            None => Permission::Asks,
            Some(rule) if rule["decision"] == "allow" => Permission::Allowed,
            Some(_) => Permission::Restricted,
        })
    }

    /// The rule has the lowest priority, so every rule of the person's outranks it.
    fn allow(&self, plan: &SetupPlan, tools: &[String]) -> Result<()> {
        // Gemini CLI warns of a short name that is like one of its own tools.
        let names = tools.iter().map(|tool| full_name(plan.plugin.name(), tool));
        let policy = format!(
            "# Written by `rookery setup --allow-read-tools`, which replaces any edit.\n\
             [[rule]]\ntoolName = {}\ndecision = \"allow\"\npriority = 0\n",
            names.collect::<Value>(),
        );
        plugin_files::write(&file(plan), &policy).map(drop)
    }

    /// The file is for all projects, so it stays while another one has the extension.
    fn withdraw(&self, plan: &SetupPlan) -> Result<bool> {
        if !file(plan).exists() {
            return Ok(false);
        }
        let is_needed = plan.only_project
            && matches!(
                self.installer().state(plan)?,
                InstallState::Everywhere | InstallState::Elsewhere
            );
        if is_needed { Ok(false) } else { plugin_files::delete(&file(plan)).map(|()| true) }
    }
}
