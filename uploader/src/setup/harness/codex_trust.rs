//! Checks whether the user has trusted the hooks in Codex. Only they may grant that, so Codex's
//! settings are never changed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use heck::ToSnakeCase;
use serde_json::Value;

use crate::check::Check;
use crate::error::Result;
use crate::files;
use crate::setup::plugin_files::{self, CODEX_HOOKS, Plugin};
use crate::setup::{SetupPlan, settings};

const NAME: &str = "codex hooks";

/// Codex's hashes cannot be computed here. So before setup replaces a plugin, it notes which
/// digest each granted hash was for: a grant for another digest is stale.
type Grants = BTreeMap<String, String>;

pub fn check(plan: &SetupPlan, config: &Value, digest: &str) -> Result<Check> {
    if config["features"]["hooks"] == false {
        let fix = "take `hooks = false` out of `[features]` in Codex's config.toml";
        return Ok(Check::fault(NAME, "all hooks are turned off", fix));
    }
    let earlier = earlier_grants(plan)?;
    let states = states(config);
    let is_trusted = |state: &Value| {
        grant(state).is_some_and(|grant| earlier.get(&grant).is_none_or(|was| was == digest))
    };
    let idle =
        states.iter().filter(|state| !is_trusted(state) || state["enabled"] == false).count();
    if idle == 0 {
        return Ok(Check::ok(NAME, "trusted"));
    }
    Ok(Check::fault(
        NAME,
        format!("{idle} of {} await your review or are off, and Codex skips them", states.len()),
        "start `codex`, and trust Rookery's hooks at \"Hooks need review\" or under `/hooks`",
    ))
}

pub fn remember(plan: &SetupPlan, config: &Value, digest: &str) -> Result<()> {
    let mut grants = earlier_grants(plan)?;
    for grant in states(config).into_iter().filter_map(grant) {
        grants.entry(grant).or_insert_with(|| digest.into());
    }
    plugin_files::write(&file(plan), &serde_json::to_string(&grants).unwrap_or_default()).map(drop)
}

fn file(plan: &SetupPlan) -> PathBuf {
    plan.folder.join("codex-grants.json")
}

fn earlier_grants(plan: &SetupPlan) -> Result<Grants> {
    Ok(files::read_json(&file(plan), "delete it")?.unwrap_or_default())
}

fn grant(state: &Value) -> Option<String> {
    let content = state["trusted_content_hash"].as_str().unwrap_or_default();
    Some(format!("{}/{content}", state["trusted_hash"].as_str()?))
}

/// What Codex has recorded about each of the plugin's hooks.
fn states(config: &Value) -> Vec<&Value> {
    let hooks: Value = serde_json::from_str(CODEX_HOOKS).unwrap_or_default();
    let key = |event: &str| {
        format!("{}:hooks/hooks.json:{}:0:0", Plugin::Core.id(), event.to_snake_case())
    };
    settings::entries(&hooks["hooks"])
        .map(|(event, _)| &config["hooks"]["state"][key(event)])
        .collect()
}
