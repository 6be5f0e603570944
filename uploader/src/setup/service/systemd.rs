//! Installs the daemon as a systemd user unit.

use std::path::PathBuf;

use super::Manager;
use crate::error::Result;
use crate::platform;
use crate::setup::program::Program;
use crate::setup::{SetupPlan, as_text};

pub struct Systemd;

const UNIT: &str = "rookery.service";

fn systemctl(plan: &SetupPlan, arguments: &[&str]) -> Result<()> {
    Program::new(plan, "systemctl")?.run(&[&["--user"], arguments].concat())
}

impl Manager for Systemd {
    fn kind(&self) -> &'static str {
        "systemd user unit"
    }

    fn file(&self, plan: &SetupPlan) -> PathBuf {
        plan.folder_of("XDG_CONFIG_HOME", ".config").join("systemd/user").join(UNIT)
    }

    fn definition(&self, plan: &SetupPlan) -> String {
        let launcher = plan.launcher().display().to_string();
        let escaped = launcher
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
            .replace('$', "$$");
        include_str!("../../../plugins/service/rookery.service").replace("@LAUNCHER@", &escaped)
    }

    fn is_available(&self, plan: &SetupPlan) -> bool {
        systemctl(plan, &["show", "--property=Version"]).is_ok()
    }

    fn is_loaded(&self, plan: &SetupPlan) -> bool {
        ["is-enabled", "is-active"]
            .iter()
            .all(|question| systemctl(plan, &[question, UNIT]).is_ok())
    }

    fn load(&self, plan: &SetupPlan) -> Result<()> {
        // By path, because the manager's XDG_CONFIG_HOME need not be this shell's.
        systemctl(plan, &["enable", as_text(&self.file(plan))?])?;
        systemctl(plan, &["daemon-reload"])?;
        systemctl(plan, &["restart", UNIT])
    }

    fn unload(&self, plan: &SetupPlan) -> Result<()> {
        systemctl(plan, &["disable", "--now", UNIT])
    }

    /// `loginctl` fails for a user who is neither logged in nor lingering. Without that program,
    /// nothing ends the user's manager at logout.
    fn logout_fix(&self, plan: &SetupPlan) -> Option<&'static str> {
        let loginctl = Program::new(plan, "loginctl").ok()?;
        let said = loginctl.output(&["show-user", &platform::user_id(), "--property=Linger"]);
        let is_yes = |line: &str| line.trim().trim_start_matches("Linger=") == "yes";
        let fix = "run `loginctl enable-linger`, or `sudo loginctl enable-linger $USER` if that is refused";
        (!said.is_ok_and(|said| said.lines().any(is_yes))).then_some(fix)
    }
}
