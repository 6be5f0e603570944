//! The script that every plugin and the service call. It alone knows where the binary is.

use std::fs;
use std::path::{Path, PathBuf};

use super::shell_word::{quoted, unquoted};
use super::{RUN_SETUP, SetupPlan, as_text, fault, plugin_files, program};
use crate::check::Check;
use crate::error::{Result, io_problem};
use crate::{home, platform, subprocess};

pub const NAME: &str = "launcher";
const TEMPLATE: &str = include_str!("../../plugins/launch.sh");

/// The launcher sets these, because service managers lack them and Codex hides them from its MCP
/// servers.
const FOLDER_VARIABLES: [&str; 8] = [
    "ROOKERY_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "OPENCODE_DB",
];

pub fn install(plan: &SetupPlan) -> Result<Check> {
    let path = plan.launcher();
    plugin_files::write(&path, &script()?)?;
    platform::make_private_executable(&path).map_err(io_problem("write", &path))?;
    Ok(check(plan))
}

pub fn check(plan: &SetupPlan) -> Check {
    let path = plan.launcher();
    let found = fs::read_to_string(&path).unwrap_or_default();
    let binary = found.lines().find_map(|line| line.strip_prefix("binary=")).map(unquoted);
    let Some(binary) = binary.filter(|_| platform::is_executable(&path)) else {
        return Check::fault(NAME, format!("{} is missing or broken", path.display()), RUN_SETUP);
    };
    if !platform::is_executable(Path::new(&binary)) {
        return Check::fault(NAME, format!("it runs {binary}, which is gone"), RUN_SETUP);
    }
    let is_this_binary = own_path().is_ok_and(|own| program::is_same(&own, Path::new(&binary)));
    match script_for(&binary) {
        Err(problem) => fault(NAME, problem),
        Ok(_) if !is_this_binary => {
            Check::warning(NAME, format!("it runs another rookery, {binary}"), RUN_SETUP)
        }
        Ok(script) if script != found => {
            Check::warning(NAME, "it is outdated, or records other folders than these", RUN_SETUP)
        }
        Ok(_) => Check::ok(NAME, format!("runs {binary}")),
    }
}

fn script() -> Result<String> {
    script_for(as_text(&own_path()?)?)
}

fn script_for(binary: &str) -> Result<String> {
    let mut variables = String::new();
    for name in FOLDER_VARIABLES {
        let Some(mut path) = home::variable(name) else { continue };
        // opencode takes a relative name to be inside its own folder; XDG ignores one.
        if name != "OPENCODE_DB" && !name.starts_with("XDG_") {
            path = std::path::absolute(&path).map_err(io_problem("find", &path))?;
        }
        let value = quoted(as_text(&path)?);
        variables += &format!("[ -n \"${name}\" ] || export {name}={value}\n");
    }
    Ok(TEMPLATE.replace("@VARIABLES@\n", &variables).replacen("@BINARY@", &quoted(binary), 1))
}

/// The path that this program was run by. A package manager's link outlasts the file behind it.
fn own_path() -> Result<PathBuf> {
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let by_name = match called.components().count() {
        1 => subprocess::on_path(&called),
        _ => std::path::absolute(&called).ok(),
    };
    match (by_name, std::env::current_exe()) {
        (Some(path), Ok(running)) if program::is_same(&path, &running) => Ok(path),
        (Some(path), Err(_)) => Ok(path),
        (_, running) => running.map_err(io_problem("find", &called)),
    }
}
