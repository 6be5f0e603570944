//! A systemd user unit.

use std::path::PathBuf;

use super::Manager;
use crate::Result;
use crate::setup::program::Program;
use crate::setup::{Plan, as_text};

pub struct Systemd;

const UNIT: &str = "rookery.service";

fn systemctl(plan: &Plan, arguments: &[&str]) -> Result<()> {
    Program::new(plan, "systemctl")?.run(&[&["--user"], arguments].concat())
}

impl Manager for Systemd {
    fn kind(&self) -> &'static str {
        "systemd user unit"
    }

    fn file(&self, plan: &Plan) -> PathBuf {
        plan.folder_of("XDG_CONFIG_HOME", ".config").join("systemd/user").join(UNIT)
    }

    fn definition(&self, plan: &Plan) -> String {
        let launcher = plan.launcher().display().to_string();
        let escaped = launcher
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
            .replace('$', "$$");
        include_str!("../../../plugins/service/rookery.service").replace("@LAUNCHER@", &escaped)
    }

    fn answers(&self, plan: &Plan) -> bool {
        systemctl(plan, &["show", "--property=Version"]).is_ok()
    }

    fn is_loaded(&self, plan: &Plan) -> bool {
        ["is-enabled", "is-active"]
            .iter()
            .all(|question| systemctl(plan, &[question, UNIT]).is_ok())
    }

    fn load(&self, plan: &Plan) -> Result<()> {
        // By path, because the manager's XDG_CONFIG_HOME need not be this shell's.
        systemctl(plan, &["enable", as_text(&self.file(plan))?])?;
        systemctl(plan, &["daemon-reload"])?;
        systemctl(plan, &["restart", UNIT])
    }

    fn unload(&self, plan: &Plan) -> Result<()> {
        systemctl(plan, &["disable", "--now", UNIT])
    }
}
