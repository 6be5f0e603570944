//! Runs a vendor's CLI once, and reads its output line by line until a deadline.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rookery_protocol::{Agent, Code, Problem, text};

use super::added;
use crate::error::Result;
use crate::subprocess::{self, ProcessGroup};
use crate::{files, home, platform};

/// Shorter than a push's lease, so that no push is still under way when it is tried again.
const TIMEOUT: Duration = Duration::from_secs(45);
const MAX_OUTPUT: u64 = 32 * 1024 * 1024;

pub fn find(agent: Agent) -> Option<PathBuf> {
    subprocess::find(agent.as_str()).or_else(|| {
        let added = added::load().ok()?.into_iter().filter(|added| added.id.agent() == agent);
        added.map(|added| added.program).rfind(|program| platform::is_executable(program))
    })
}

pub fn require(agent: Agent) -> Result<PathBuf> {
    find(agent).ok_or_else(|| {
        let hint = "install it or add its folder to PATH, and run `rookery cloud add` again";
        Code::NotFound.because(format!("`{agent}` is not on PATH"), hint)
    })
}

enum OutputLine {
    Output(String),
    Stderr(String),
}

pub struct VendorCli {
    agent: Agent,
    input: Option<Sender<String>>,
    lines: Receiver<OutputLine>,
    last_stderr_line: Option<String>,
    deadline: Instant,
    _process: ProcessGroup,
}

impl VendorCli {
    pub fn start(agent: Agent, arguments: &[&str]) -> Result<Self> {
        // The CLI may run Rookery's hooks. With an empty `ROOKERY_HOME` they find no enrollment,
        // and so report no local session.
        let empty = home::state_folder()?.join("cloud");
        files::create_folder(&empty)?;
        let mut command = Command::new(require(agent)?);
        command.args(arguments).current_dir(&empty);
        command.env("ROOKERY_HOME", &empty).env_remove("ROOKERY_TOKEN");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = ProcessGroup::spawn(&mut command)?;

        let (input, to_write) = mpsc::channel::<String>();
        let (sender, lines) = mpsc::channel();
        if let Some(mut stdin) = process.0.stdin.take() {
            std::thread::spawn(move || {
                to_write.iter().try_for_each(|text| stdin.write_all(text.as_bytes()))
            });
        }
        listen(process.0.stdout.take(), OutputLine::Output, sender.clone());
        listen(process.0.stderr.take(), OutputLine::Stderr, sender);
        let input = Some(input);
        let deadline = Instant::now() + TIMEOUT;
        Ok(Self { agent, input, lines, last_stderr_line: None, deadline, _process: process })
    }

    /// Never blocks. If the CLI has gone, reading finds that out.
    pub fn write(&self, text: String) {
        let _ = self.input.as_ref().map(|input| input.send(text));
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    /// Returns the next line of standard output. The end of the output is an error.
    pub fn line(&mut self) -> Result<String> {
        loop {
            match self.lines.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
                Ok(OutputLine::Output(line)) => return Ok(line),
                Ok(OutputLine::Stderr(line)) => self.last_stderr_line = Some(line),
                Err(RecvTimeoutError::Timeout) => {
                    return Err(self.failure(&format!("no answer in {} s", TIMEOUT.as_secs())));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let cause = self.last_stderr_line.as_deref();
                    return Err(self.failure(cause.unwrap_or("it ended without the answer")));
                }
            }
        }
    }

    pub fn failure(&self, cause: &str) -> Problem {
        let agent = self.agent;
        let cause = text::one_line(cause, 300);
        let hint = format!("check that `{agent}` is up to date and logged in");
        Code::Unavailable.because(format!("`{agent}` failed: {cause}"), hint)
    }
}

fn listen(
    pipe: Option<impl Read + Send + 'static>,
    kind: fn(String) -> OutputLine,
    sender: Sender<OutputLine>,
) {
    let Some(pipe) = pipe else { return };
    std::thread::spawn(move || {
        let lines = BufReader::new(pipe.take(MAX_OUTPUT)).split(b'\n').map_while(Result::ok);
        let mut lines = lines.filter(|line| !line.trim_ascii().is_empty());
        lines.try_for_each(|line| sender.send(kind(String::from_utf8_lossy(&line).into())))
    });
}
