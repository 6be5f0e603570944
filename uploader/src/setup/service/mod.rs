//! Keeps the daemon running, under whichever service manager answers.

mod launchd;
mod systemd;

use std::path::PathBuf;

use super::{Plan, RUN_SETUP, bundle};
use crate::check::Check;
use crate::{Result, daemon};

pub const NAME: &str = "service";
const MANAGERS: [&dyn Manager; 2] = [&systemd::Systemd, &launchd::Launchd];

trait Manager {
    /// What it calls a service.
    fn kind(&self) -> &'static str;
    fn file(&self, plan: &Plan) -> PathBuf;
    fn definition(&self, plan: &Plan) -> String;
    /// Containers and remote logins often have the program but no manager behind it.
    fn answers(&self, plan: &Plan) -> bool;
    /// Whether it is in force now, and will be after the next login.
    fn is_loaded(&self, plan: &Plan) -> bool;
    /// Starts the service afresh.
    fn load(&self, plan: &Plan) -> Result<()>;
    fn unload(&self, plan: &Plan) -> Result<()>;
}

pub fn install(plan: &Plan) -> Result<Check> {
    let Some(manager) = MANAGERS.into_iter().find(|manager| manager.answers(plan)) else {
        return Ok(by_hand("neither systemd nor launchd answers for this user", ""));
    };
    let has_changed = bundle::write(&manager.file(plan), &manager.definition(plan))?;
    if has_changed || !manager.is_loaded(plan) {
        // One started by hand would make the service's own leave at once, and for good.
        daemon::stop();
        manager.load(plan)?;
    }
    Ok(Check::ok(NAME, format!("the daemon runs as a {}", manager.kind())))
}

pub fn check(plan: &Plan) -> Check {
    let Some(manager) = installed(plan) else {
        if daemon::is_running() {
            return Check::ok(NAME, "not installed, but a daemon was started another way");
        }
        return by_hand("not installed", "run `rookery setup`; without systemd or launchd, ");
    };
    let kind = manager.kind();
    let file = manager.file(plan);
    if !bundle::holds(&file, &manager.definition(plan)) {
        Check::fault(NAME, format!("{} is outdated or altered", file.display()), RUN_SETUP)
    } else if !manager.is_loaded(plan) {
        Check::fault(NAME, format!("the {kind} is stopped or disabled"), RUN_SETUP)
    } else {
        Check::ok(NAME, format!("the daemon runs as a {kind}"))
    }
}

pub fn remove(plan: &Plan) -> Result<Check> {
    // It leaves with status 0, so no manager starts it again.
    daemon::stop();
    let Some(manager) = installed(plan) else { return Ok(Check::ok(NAME, "was not installed")) };
    if manager.answers(plan) {
        manager.unload(plan)?;
    }
    bundle::delete(&manager.file(plan))?;
    Ok(Check::ok(NAME, "removed"))
}

fn installed(plan: &Plan) -> Option<&'static dyn Manager> {
    MANAGERS.into_iter().find(|manager| manager.file(plan).exists())
}

fn by_hand(cause: &str, first: &str) -> Check {
    Check::warning(
        NAME,
        format!("{cause}; without a daemon, hooks still ship each finished turn"),
        format!("{first}have your login script or supervisor start `rookery daemon`"),
    )
}
