//! One run of a vendor's CLI, line by line and against a deadline.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rookery_protocol::{Agent, Code, Problem, text};

use super::added;
use crate::group::Group;
use crate::setup::program;
use crate::{Result, home};

/// Shorter than a push's lease, so that no push is still under way when it is tried again.
const TIMEOUT: Duration = Duration::from_secs(45);
const MAX_OUTPUT: u64 = 32 * 1024 * 1024;

pub fn find(agent: Agent) -> Option<PathBuf> {
    program::find(agent.as_str()).or_else(|| {
        let added = added::load().ok()?.into_iter().filter(|it| it.id.agent() == agent);
        added.map(|it| it.program).rfind(|it| program::is_executable(it))
    })
}

pub fn require(agent: Agent) -> Result<PathBuf> {
    find(agent).ok_or_else(|| {
        let hint = "install it or add its folder to PATH, and run `rookery cloud add` again";
        Code::NotFound.because(format!("`{agent}` is not on PATH"), hint)
    })
}

enum Line {
    Output(String),
    Complaint(String),
}

pub struct Cli {
    agent: Agent,
    input: Option<Sender<String>>,
    lines: Receiver<Line>,
    last_complaint: Option<String>,
    deadline: Instant,
    _process: Group,
}

impl Cli {
    pub fn start(agent: Agent, arguments: &[&str]) -> Result<Self> {
        // The CLI may run Rookery's hooks. Where nothing is enrolled, they start no local session.
        let empty = home::state_folder()?.join("cloud");
        home::create_folder(&empty)?;
        let mut command = Command::new(require(agent)?);
        command.args(arguments).current_dir(&empty);
        command.env("ROOKERY_HOME", &empty).env_remove("ROOKERY_TOKEN");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Group::spawn(&mut command)?;

        let (input, to_write) = mpsc::channel::<String>();
        let (heard, lines) = mpsc::channel();
        if let Some(mut stdin) = process.0.stdin.take() {
            std::thread::spawn(move || {
                to_write.iter().try_for_each(|text| stdin.write_all(text.as_bytes()))
            });
        }
        listen(process.0.stdout.take(), Line::Output, heard.clone());
        listen(process.0.stderr.take(), Line::Complaint, heard);
        let input = Some(input);
        let deadline = Instant::now() + TIMEOUT;
        Ok(Self { agent, input, lines, last_complaint: None, deadline, _process: process })
    }

    /// Never blocks. If the CLI has gone, reading finds that out.
    pub fn write(&self, text: String) {
        let _ = self.input.as_ref().map(|input| input.send(text));
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    /// The next line of its standard output. A CLI that has no more has failed its caller.
    pub fn line(&mut self) -> Result<String> {
        loop {
            match self.lines.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
                Ok(Line::Output(line)) => return Ok(line),
                Ok(Line::Complaint(line)) => self.last_complaint = Some(line),
                Err(RecvTimeoutError::Timeout) => {
                    return Err(self.failure(&format!("no answer in {} s", TIMEOUT.as_secs())));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let cause = self.last_complaint.as_deref();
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

fn listen(pipe: Option<impl Read + Send + 'static>, kind: fn(String) -> Line, heard: Sender<Line>) {
    let Some(pipe) = pipe else { return };
    std::thread::spawn(move || {
        let lines = BufReader::new(pipe.take(MAX_OUTPUT)).split(b'\n').map_while(Result::ok);
        let mut lines = lines.filter(|line| !line.trim_ascii().is_empty());
        lines.try_for_each(|line| heard.send(kind(String::from_utf8_lossy(&line).into())))
    });
}
