//! Installs the daemon as a launchd agent.

use std::path::PathBuf;
use std::time::Duration;

use super::Manager;
use crate::error::Result;
use crate::platform;
use crate::setup::program::Program;
use crate::setup::{SetupPlan, as_text};

pub struct Launchd;

const LABEL: &str = "dev.rookery.daemon";

fn launchctl(plan: &SetupPlan, arguments: &[&str]) -> Result<()> {
    Program::new(plan, "launchctl")?.run(arguments)
}

fn domain() -> String {
    format!("gui/{}", platform::user_id())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

impl Manager for Launchd {
    fn kind(&self) -> &'static str {
        "launchd agent"
    }

    fn file(&self, plan: &SetupPlan) -> PathBuf {
        plan.home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
    }

    fn definition(&self, plan: &SetupPlan) -> String {
        let escaped = |path: PathBuf| {
            path.display()
                .to_string()
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
        };
        include_str!("../../../plugins/service/dev.rookery.daemon.plist")
            .replace("@LAUNCHER@", &escaped(plan.launcher()))
            .replace("@LOG@", &escaped(plan.folder.join("daemon.log")))
    }

    fn is_available(&self, plan: &SetupPlan) -> bool {
        launchctl(plan, &["print", &domain()]).is_ok()
    }

    fn is_loaded(&self, plan: &SetupPlan) -> bool {
        launchctl(plan, &["print", &target()]).is_ok()
    }

    fn load(&self, plan: &SetupPlan) -> Result<()> {
        self.unload(plan)?;
        launchctl(plan, &["enable", &target()])?;
        launchctl(plan, &["bootstrap", &domain(), as_text(&self.file(plan))?])
    }

    fn unload(&self, plan: &SetupPlan) -> Result<()> {
        if self.is_loaded(plan) {
            launchctl(plan, &["bootout", &target()])?;
        }
        // `bootout` returns before the agent is gone, and until then `bootstrap` fails.
        for _ in (0..50).take_while(|_| self.is_loaded(plan)) {
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}
