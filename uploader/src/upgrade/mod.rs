//! Replaces this program by another version. At every moment its path names one that works.

mod release;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rookery_protocol::Code;
use rookery_protocol::text::one_line;
use serde::Serialize;

pub use release::Key;

use crate::client::Client;
use crate::{Result, daemon, external, io_problem};

const TEST_TIMEOUT: Duration = Duration::from_secs(20);
/// A daemon looks at its program every few seconds, and starts again when that has changed.
const DAEMON_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Daemon {
    NotRunning,
    Restarted,
    /// It runs another copy of the program.
    Elsewhere,
}

pub fn install(client: &Client, key: &Key, version: &str) -> Result<Daemon> {
    let program = std::env::current_exe().and_then(fs::canonicalize);
    let program = program.map_err(io_problem("find", Path::new("this program")))?;
    let folder = program.parent().unwrap_or(&program);
    let work = tempfile::Builder::new().prefix(".rookery.").tempdir_in(folder);
    let work = work.map_err(io_problem("write", folder))?;
    let [new, old] = ["new", "old"].map(|name| work.path().join(name));
    release::download(client, key, version, &new)?;
    test_run(&new, version)?;

    let had_daemon = daemon::is_running();
    fs::copy(&program, &old).map_err(io_problem("write", &old))?;
    fs::rename(&new, &program).map_err(io_problem("replace", &program))?;
    if !had_daemon {
        return Ok(Daemon::NotRunning);
    }
    if daemon_becomes(version) {
        return Ok(Daemon::Restarted);
    }
    if daemon::is_running() {
        return Ok(Daemon::Elsewhere);
    }
    fs::rename(&old, &program).map_err(io_problem("put back", &program))?;
    revive_daemon(&program);
    let detail =
        format!("the daemon of version {version} did not start, so the old version is back");
    Err(Code::Unavailable
        .because(detail, "tell the server's operator; the daemon's log has the cause"))
}

fn test_run(program: &Path, version: &str) -> Result<()> {
    let mut command = Command::new(program);
    command.arg("--version");
    let said = match external::outcome(command, TEST_TIMEOUT) {
        Ok((Some(status), said))
            if status.success() && said.trim() == format!("rookery {version}") =>
        {
            return Ok(());
        }
        Ok((_, said)) => one_line(&said, 300),
        Err(error) => error.to_string(),
    };
    let detail = format!("version {version} failed its test run, so nothing was changed: {said}");
    Err(Code::Unavailable.because(detail, "tell the server's operator"))
}

fn daemon_becomes(version: &str) -> bool {
    let started = Instant::now();
    while daemon::ask_status().is_none_or(|status| status.version != version) {
        if started.elapsed() > DAEMON_TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    true
}

/// Its service gets the first chance.
fn revive_daemon(program: &Path) {
    let version = env!("CARGO_PKG_VERSION");
    if !daemon_becomes(version) {
        let mut start = Command::new(program);
        start.arg("daemon").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let _ = start.process_group(0).spawn().map(|_| daemon_becomes(version));
    }
}
