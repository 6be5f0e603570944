//! Finding and running other programs, none of which may hold this one up.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn on_path(name: &Path) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(name));
    candidates.find(|path| path.is_absolute() && is_executable(path))
}

/// The status, unless time ran out, and everything that was printed.
pub fn outcome(
    mut command: Command,
    timeout: Duration,
) -> io::Result<(Option<ExitStatus>, String)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = command.process_group(0).spawn()?;
    // It holds the pipe open.
    drop(command);
    let output = read_in_background(reader);
    let status = wait(&mut child, timeout)?;
    // Something that it left running may keep the pipe open.
    Ok((status, output.recv_timeout(Duration::from_millis(200)).unwrap_or_default()))
}

/// What it printed, if it succeeded in time.
pub fn output(command: Command, timeout: Duration) -> Option<String> {
    let (status, said) = outcome(command, timeout).ok()?;
    status?.success().then_some(said)
}

fn wait(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process_group(Pid::from_child(child), Signal::KILL)?;
    child.wait().map(|_| None)
}

fn read_in_background(reader: io::PipeReader) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = (&reader).take(64 * 1024).read_to_end(&mut bytes);
        let _ = io::copy(&mut &reader, &mut io::sink());
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}
