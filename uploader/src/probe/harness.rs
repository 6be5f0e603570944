//! Runs one turn of a harness without its interface. Any permission that it needs is given for that
//! run alone.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;

use rookery_protocol::{Agent, Code, text};

use super::scratch::ProbeFolder;
use crate::error::{Result, io_problem};
use crate::subprocess::{self, ProcessGroup};

pub struct HeadlessHarness {
    pub(super) agent: Agent,
    program: PathBuf,
    first: &'static [&'static str],
    /// Goes before the id of the session to resume.
    resume: &'static str,
    /// Goes before the prompt.
    last: &'static [&'static str],
}

impl HeadlessHarness {
    pub fn find(agent: Agent) -> Result<Self> {
        let (first, resume, last): (&[_], _, &[_]) = match agent {
            Agent::Claude => {
                (&["--allowedTools=mcp__plugin_rookery_rookery", "--print"], "--resume", &[])
            }
            Agent::Codex => (&["exec", "--skip-git-repo-check"], "resume", &[]),
            Agent::Opencode => (&["run"], "--session", &[]),
            Agent::Gemini => (
                &["--allowed-tools=mcp_rookery_peers,mcp_rookery_send,mcp_rookery_inbox"],
                "--resume",
                &["--prompt"],
            ),
            _ => {
                let hint = format!("name one of {}", super::names());
                return Err(Code::BadRequest.because(format!("{agent} cannot be probed"), hint));
            }
        };
        let program = subprocess::find(agent.as_str()).ok_or_else(|| {
            let hint = "install it or add its folder to PATH, and run `rookery setup`";
            Code::NotFound.because(format!("`{agent}` is not on PATH"), hint)
        })?;
        Ok(Self { agent, program, first, resume, last })
    }

    pub(super) fn start(
        &self,
        scratch: &ProbeFolder,
        resumed: Option<&str>,
        prompt: &str,
    ) -> Result<ProcessGroup> {
        let mut command = scratch.command(&self.program);
        command.args(self.first).args(resumed.into_iter().flat_map(|id| [self.resume, id]));
        command.args(self.last).arg(prompt).env("NO_COLOR", "1");
        if self.agent == Agent::Gemini {
            // It loads no MCP server in a folder that it does not trust, and this one is empty.
            command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        }
        let path = log_path(scratch);
        let logs = File::create(&path).and_then(|log| Ok((log.try_clone()?, log)));
        let (output, errors) = logs.map_err(io_problem("write", &path))?;
        ProcessGroup::spawn(command.stdin(Stdio::null()).stdout(output).stderr(errors))
    }
}

fn log_path(scratch: &ProbeFolder) -> PathBuf {
    scratch.folder.join("harness.log")
}

/// The end of what the latest turn has printed.
pub fn last_output(scratch: &ProbeFolder) -> String {
    let log = fs::read(log_path(scratch)).unwrap_or_default();
    text::one_line(&subprocess::last_lines(&String::from_utf8_lossy(&log)), 500)
}
