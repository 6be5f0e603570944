//! Finding and running other programs, none of which may hold setup up.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rookery_protocol::Code;
use rustix::process::{Pid, Signal, kill_process_group};

use super::Plan;
use crate::Result;

/// Below the home folder. Installers use these without always adding them to `PATH`.
const INSTALL_FOLDERS: [&str; 3] = [".local/bin", ".claude/local", ".opencode/bin"];

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn is_same(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().ok() == Some(one))
}

pub fn on_path(name: &Path) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(name));
    candidates.find(|path| path.is_absolute() && is_executable(path))
}

pub fn find(plan: &Plan, name: &str) -> Option<PathBuf> {
    let mut candidates = INSTALL_FOLDERS.iter().map(|folder| plan.home.join(folder).join(name));
    on_path(Path::new(name)).or_else(|| candidates.find(|path| is_executable(path)))
}

pub struct Program {
    name: &'static str,
    path: PathBuf,
    folder: PathBuf,
    variable: Option<(&'static str, &'static str)>,
    patience: Duration,
}

impl Program {
    /// It runs in setup's own folder, where no project's settings apply.
    pub fn new(plan: &Plan, name: &'static str) -> Result<Self> {
        let path = find(plan, name).ok_or_else(|| {
            let hint = "install it or add its folder to PATH, and try again";
            Code::NotFound.because(format!("`{name}` is not on PATH"), hint)
        })?;
        let folder = if plan.folder.is_dir() { plan.folder.clone() } else { "/".into() };
        Ok(Self { name, path, folder, variable: None, patience: plan.patience })
    }

    pub fn inside(self, folder: &Path) -> Self {
        Self { folder: folder.into(), ..self }
    }

    pub fn with_variable(self, name: &'static str, value: &'static str) -> Self {
        Self { variable: Some((name, value)), ..self }
    }

    pub fn run(&self, arguments: &[&str]) -> Result<()> {
        let (what, hint) = match self.outcome(arguments) {
            Ok((Some(status), _)) if status.success() => return Ok(()),
            Ok((Some(status), said)) => {
                (format!("failed ({status}): {}", last_lines(&said)), "fix that or update it")
            }
            Ok((None, _)) => (
                format!("did not finish in {} s", self.patience.as_secs()),
                "run it by hand to see what it waits for, or raise `--timeout`",
            ),
            Err(error) => (format!("could not be run: {error}"), "repair its installation"),
        };
        let detail = format!("`{} {}` {what}", self.name, arguments.join(" "));
        Err(Code::Unavailable.because(detail, format!("{hint}, and try again")))
    }

    /// The status, unless time ran out, and everything that was printed.
    fn outcome(&self, arguments: &[&str]) -> io::Result<(Option<ExitStatus>, String)> {
        let (reader, writer) = io::pipe()?;
        let mut child = Command::new(&self.path)
            .args(arguments)
            .current_dir(&self.folder)
            .envs(self.variable)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let output = read_in_background(reader);
        let status = wait(&mut child, self.patience)?;
        // Something that it left running may keep the pipe open.
        Ok((status, output.recv_timeout(Duration::from_millis(200)).unwrap_or_default()))
    }
}

fn wait(child: &mut Child, patience: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < patience {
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

fn last_lines(output: &str) -> String {
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(4)..].join(" ").chars().take(500).collect()
}
