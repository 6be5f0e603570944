//! A probe's temporary folder. Its name is what keeps the probe and the person's servers apart.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, caller, home, io_problem, terminal};

const PREFIX: &str = "rookery-probe-";
const DIGITS: usize = 12;
/// Codex hides nearly every variable from its MCP servers, but not `TMPDIR`.
const VARIABLES: [&str; 2] = ["ROOKERY_HOME", "TMPDIR"];

/// Also inside a name that a harness has made of a path.
pub fn is_named_in(path: &str) -> bool {
    path.split(PREFIX).skip(1).any(|rest| {
        rest.get(..DIGITS).is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()))
    })
}

/// The folder of the probe that this process is part of. It stands in for Rookery's own.
pub fn current() -> Option<PathBuf> {
    let is_probes = |folder: &PathBuf| {
        folder.file_name().and_then(|name| name.to_str()).is_some_and(is_named_in)
    };
    VARIABLES.into_iter().filter_map(home::variable).find(is_probes)
}

/// Deleted when it is dropped.
pub struct Scratch {
    pub folder: PathBuf,
    /// Where the harnesses run. It has the same name, since one of them keeps only that.
    pub work: PathBuf,
}

impl Scratch {
    pub fn create() -> Result<Self> {
        let name = format!("{PREFIX}{}", &uuid::Uuid::new_v4().simple().to_string()[..DIGITS]);
        let temporary = std::env::temp_dir();
        let folder = temporary.canonicalize().map_err(io_problem("find", &temporary))?.join(&name);
        DirBuilder::new().mode(0o700).create(&folder).map_err(io_problem("make", &folder))?;
        let scratch = Self { work: folder.join(name), folder };
        home::create_folder(&scratch.work).map(|()| scratch)
    }

    /// Every `rookery` below this program belongs to the probe, and to no agent that ran it.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.work).env("PWD", &self.work);
        command.envs(VARIABLES.map(|name| (name, &self.folder)));
        let inherited = ["ROOKERY_TOKEN", "ROOKERY_SESSION", "CLAUDECODE", "CODEX_SESSION_ID"];
        for name in caller::MARKS.map(|mark| mark.1).into_iter().chain(inherited) {
            command.env_remove(name);
        }
        command
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.folder) {
            terminal::note(&io_problem("remove", &self.folder)(error).to_text());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_named_in;

    #[test]
    fn only_a_whole_name_is_a_probes() {
        assert!(is_named_in("projects/-tmp-rookery-probe-0123456789ab/s.jsonl"));
        assert!(!is_named_in("/home/ana/rookery-probe-notes-and-ideas"));
        assert!(!is_named_in("/home/ana/rookery-probe-1窯窯窯窯窯"));
    }
}
