//! Starts the daemon again in this process, with the variables that it should have. A program
//! cannot safely change its own environment.

use std::path::Path;
use std::process::Command;

use rookery_protocol::Problem;

use crate::error::{Result, io_problem};
use crate::{platform, setup};

/// Names the variables that the daemon has given itself.
const RESTORED: &str = "ROOKERY_RESTORED_VARIABLES";

/// Adds those that setup saved, in case the launcher did not start the daemon, and those for the
/// allocator. It returns only when none is missing.
pub fn with_missing_variables(program: &Path) -> Result<()> {
    let mut missing = setup::saved_variables()?;
    missing.extend(
        platform::ALLOCATOR_VARIABLES.iter().map(|&(name, value)| (name.into(), value.into())),
    );
    missing.retain(|(name, _)| std::env::var_os(name).is_none_or(|value| value.is_empty()));
    if missing.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> = missing.iter().map(|(name, _)| name.as_str()).collect();
    let names = names.join(" ");
    Err(replace(Command::new(program).env(RESTORED, names).envs(missing), program))
}

/// Drops the restored variables, so that the next daemon gets those that are saved by then.
pub fn afresh(program: &Path) -> Problem {
    let mut command = Command::new(program);
    for name in std::env::var(RESTORED).unwrap_or_default().split_whitespace().chain([RESTORED]) {
        command.env_remove(name);
    }
    replace(&mut command, program)
}

fn replace(command: &mut Command, program: &Path) -> Problem {
    io_problem("start", program)(platform::replace_this_process(command.arg("daemon")))
}
