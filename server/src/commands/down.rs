//! `down`, and the lock by which a server claims its data folder.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use rookery_common::error::{Error, Result};
use rookery_protocol::Code;
use rustix::process::{Pid, Signal, kill_process};

const FILE: &str = "server.pid";

fn open(folder: &Path) -> Result<File> {
    let path = folder.join(FILE);
    File::options()
        .create(true)
        .append(true)
        .open(&path)
        .map_err(Error::io(format!("locking {}", path.display())))
}

fn holder(folder: &Path) -> Option<i32> {
    std::fs::read_to_string(folder.join(FILE)).ok()?.trim().parse().ok().filter(|pid| *pid > 0)
}

/// Locks the data folder for as long as the returned file lives, and leaves this process's id there.
pub fn claim(folder: &Path) -> Result<File> {
    let mut file = open(folder)?;
    if file.try_lock().is_err() {
        let detail = format!(
            "another server (process {}) uses {}",
            holder(folder).unwrap_or_default(),
            folder.display()
        );
        return Err(Code::Conflict
            .because(detail, "stop it with `rookery-server down`, or choose another `--data`")
            .into());
    }
    file.set_len(0)
        .and_then(|()| writeln!(file, "{}", std::process::id()))
        .map_err(Error::io("writing server.pid"))?;
    Ok(file)
}

/// The lock, unlike the id beside it, cannot outlive the server, so no stranger is signalled.
pub async fn run(folder: &Path) -> Result<()> {
    let file = open(folder)?;
    if file.try_lock().is_ok() {
        return super::print("No server is running.");
    }
    let pid = holder(folder)
        .and_then(Pid::from_raw)
        .ok_or_else(|| Code::Conflict.because("the server is just starting", "try again"))?;
    kill_process(pid, Signal::TERM)
        .map_err(|errno| Error::io("stopping the server")(errno.into()))?;
    while file.try_lock().is_err() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    super::print("The server has stopped.")
}
