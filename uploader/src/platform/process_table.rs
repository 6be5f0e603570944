//! Looks up other processes: which one started this one, and whether a harness is still running.

use std::path::PathBuf;
use std::process::Command;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "fish", "ash", "env"];
const MAX_ANCESTORS: usize = 32;

/// A process id can be used again, so a process is identified by its id and its start time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    started: String,
}

pub struct ProcessInfo {
    pub process: Process,
    pub name: String,
    /// Whether keys typed at its terminal go to its process group.
    pub is_foreground: bool,
    parent: u32,
    /// It has exited, and its parent has yet to collect its status.
    has_ended: bool,
}

impl Process {
    pub fn is_running(&self) -> bool {
        // If the process cannot be looked up, it counts as ended only when the system says that it
        // does not exist.
        let is_gone = || {
            Pid::from_raw(self.pid.cast_signed())
                .is_none_or(|pid| test_kill_process(pid) == Err(Errno::SRCH))
        };
        look_up(self.pid).map_or_else(
            || !is_gone(),
            |process_info| process_info.process == *self && !process_info.has_ended,
        )
    }
}

fn has_proc() -> bool {
    std::path::Path::new("/proc/self/stat").exists()
}

pub fn look_up(pid: u32) -> Option<ProcessInfo> {
    if has_proc() { from_proc(pid) } else { from_ps(pid) }
}

/// Without `/proc`, an argument with spaces comes as several.
pub fn arguments(pid: u32) -> Vec<String> {
    let (line, between) = if has_proc() {
        (std::fs::read(format!("/proc/{pid}/cmdline")).ok(), '\0')
    } else {
        (ps(pid, &["args="]).map(String::into_bytes), ' ')
    };
    String::from_utf8_lossy(&line.unwrap_or_default())
        .trim()
        .split(between)
        .map(Into::into)
        .collect()
}

/// The program that a process runs, on systems that tell.
pub fn executable(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// The process and its ancestors, nearest first.
pub fn lineage(pid: u32) -> impl Iterator<Item = ProcessInfo> {
    std::iter::successors(look_up(pid), |child| look_up(child.parent)).take(MAX_ANCESTORS)
}

/// This process's ancestors, nearest first.
pub fn ancestors() -> impl Iterator<Item = ProcessInfo> {
    lineage(std::os::unix::process::parent_id())
}

/// The program that ran this one, through however many shells.
pub fn launching_process() -> Option<Process> {
    let launching_process = ancestors().find(|ancestor| !SHELLS.contains(&ancestor.name.as_str()));
    // An orphan has been handed to the first process, which is no harness.
    launching_process.map(|ancestor| ancestor.process).filter(|process| process.pid > 1)
}

fn from_proc(pid: u32) -> Option<ProcessInfo> {
    let stat =
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = fields.split_whitespace().collect();
    let is_foreground = fields.get(2) == fields.get(5);
    Some(ProcessInfo {
        is_foreground,
        ..process_info(pid, fields.first()?, fields.get(1)?, fields.get(19)?, name)?
    })
}

fn ps(pid: u32, columns: &[&str]) -> Option<String> {
    let mut ps = Command::new("/bin/ps");
    ps.env_clear().env("TZ", "UTC").args(columns.iter().flat_map(|column| ["-o", column]));
    Some(String::from_utf8_lossy(&ps.args(["-p", &pid.to_string()]).output().ok()?.stdout).into())
}

fn from_ps(pid: u32) -> Option<ProcessInfo> {
    let line = ps(pid, &["state=", "ppid=", "lstart=", "comm="])?;
    let fields: Vec<&str> = line.split_whitespace().collect();
    let name = fields.get(7..)?.join(" ");
    process_info(
        pid,
        fields.first()?,
        fields.get(1)?,
        &fields.get(2..7)?.join(" "),
        name.rsplit('/').next()?,
    )
}

fn process_info(
    pid: u32,
    state: &str,
    parent: &str,
    started: &str,
    name: &str,
) -> Option<ProcessInfo> {
    let process = Process { pid, started: started.into() };
    let name = name.trim_start_matches('-').into();
    let is_foreground = state.contains('+');
    let has_ended = state.starts_with('Z');
    Some(ProcessInfo { process, name, is_foreground, parent: parent.parse().ok()?, has_ended })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_looking_see_a_process_until_it_ends() {
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let ways = [look_up, from_ps];
        let seen = ways.map(|way| way(child.id()).map(|info| (info.name, info.parent)));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(seen, [(); 2].map(|()| Some(("sleep".into(), std::process::id()))));
        assert!(ways.iter().all(|way| way(child.id()).is_none()));
    }
}
