//! Adds rules to `permissions.allow` in Claude Code's settings, which has no command for that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstObject;
use rookery_protocol::{Agent, Code};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Permission, Permissions, is_match};
use crate::error::Result;
use crate::files;
use crate::setup::harness::{Installer, claude};
use crate::setup::{SetupPlan, plugin_files, settings};

pub struct Claude;

/// What setup has added to one settings file. The person may have written the same rules, so
/// removal goes by this record.
#[derive(Default, Serialize, Deserialize)]
struct Additions {
    rules: Vec<String>,
    made_permissions: bool,
    made_list: bool,
}

fn record_path(plan: &SetupPlan) -> PathBuf {
    plan.source(Agent::Claude).with_extension("permissions.json")
}

fn load_record(plan: &SetupPlan) -> Result<BTreeMap<PathBuf, Additions>> {
    let remedy = "delete it, and take Rookery's rules out of Claude Code's settings by hand";
    Ok(files::read_json(&record_path(plan), remedy)?.unwrap_or_default())
}

fn save_record(plan: &SetupPlan, record: &BTreeMap<PathBuf, Additions>) -> Result<()> {
    let text = serde_json::to_string(record).unwrap_or_default();
    plugin_files::write(&record_path(plan), &text).map(drop)
}

fn server(plan: &SetupPlan) -> String {
    format!("mcp__plugin_{0}_{0}", plan.plugin.name())
}

fn rule(plan: &SetupPlan, tool: &str) -> String {
    format!("{}__{tool}", server(plan))
}

/// In Claude Code, `deny` and `ask` outrank `allow` whichever file each is in.
fn permission_in(plan: &SetupPlan, files: &[PathBuf], tool: &str) -> Result<Permission> {
    let layers = files.iter().map(|file| settings::read(file)).collect::<Result<Vec<_>>>()?;
    let is_in = |list: &str| {
        let rules = layers.iter().flat_map(|layer| settings::items(&layer["permissions"][list]));
        // Claude Code ignores a rule that would allow the tools of any server.
        let counts = |pattern: &&str| list != "allow" || pattern.starts_with(&server(plan));
        rules
            .filter_map(Value::as_str)
            .filter(counts)
            .any(|pattern| pattern == server(plan) || is_match(pattern, &rule(plan, tool)))
    };
    Ok(if is_in("deny") || is_in("ask") {
        Permission::Restricted
    } else if is_in("allow") {
        Permission::Allowed
    } else {
        Permission::Asks
    })
}

impl Permissions for Claude {
    fn installer(&self) -> &'static dyn Installer {
        &claude::Claude
    }

    fn product_name(&self) -> &'static str {
        "Claude Code"
    }

    fn permission(&self, plan: &SetupPlan, tool: &str) -> Result<Permission> {
        permission_in(plan, &claude::layers(plan), tool)
    }

    fn allow(&self, plan: &SetupPlan, tools: &[String]) -> Result<()> {
        let layers = claude::layers(plan);
        // One project's rules have no say in what is allowed for all the others.
        let layers = if plan.only_project { &layers[..] } else { &layers[2..] };
        let file = &layers[0];
        let mut rules = Vec::new();
        for tool in tools {
            let is_new = permission_in(plan, layers, tool)? == Permission::Asks;
            rules.extend(is_new.then(|| rule(plan, tool)));
        }
        if rules.is_empty() {
            return Ok(());
        }
        let mut record = load_record(plan)?;
        settings::edit(file, |root| {
            let added = record.entry(file.clone()).or_default();
            add(root, &rules, added).ok_or_else(|| not_a_list(file))?;
            // The record goes first, so that no rule is ever without it.
            save_record(plan, &record)
        })
    }

    fn withdraw(&self, plan: &SetupPlan) -> Result<bool> {
        let mut record = load_record(plan)?;
        let [project_file, ..] = claude::layers(plan);
        let mut files: Vec<PathBuf> = record.keys().cloned().collect();
        files.retain(|file| !plan.only_project || *file == project_file);
        for file in &files {
            if let Some(added) = record.remove(file).filter(|_| file.exists()) {
                settings::edit(file, |root| {
                    remove(root, &added);
                    Ok(())
                })?;
            }
            save_record(plan, &record)?;
        }
        Ok(!files.is_empty())
    }
}

fn add(root: &CstObject, rules: &[String], added: &mut Additions) -> Option<()> {
    added.made_permissions |= root.get("permissions").is_none();
    let permissions = root.object_value_or_create("permissions")?;
    added.made_list |= permissions.get("allow").is_none();
    let list = permissions.array_value_or_create("allow")?;
    for rule in rules {
        list.append(rule.as_str().into());
        added.rules.extend((!added.rules.contains(rule)).then(|| rule.clone()));
    }
    Some(())
}

fn remove(root: &CstObject, added: &Additions) -> Option<()> {
    let permissions = root.object_value("permissions")?;
    let list = permissions.array_value("allow")?;
    for rule in &added.rules {
        let ours = list.elements().into_iter().rfind(|element| {
            let text = element.as_string_lit().and_then(|text| text.decoded_value().ok());
            text.as_ref() == Some(rule)
        });
        ours.into_iter().for_each(|element| element.remove());
    }
    if added.made_list && list.elements().is_empty() {
        permissions.get("allow")?.remove();
    }
    if added.made_permissions && permissions.properties().is_empty() {
        root.get("permissions")?.remove();
    }
    Some(())
}

fn not_a_list(file: &Path) -> rookery_protocol::Problem {
    let detail = format!("`permissions.allow` in {} is not a list", file.display());
    Code::BadConfiguration.because(detail, "repair that file, and try again")
}
