//! How to start a turn in an idle session. A wake says a fixed notice; the hook that follows has the mail.

mod composer;
mod tmux;

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rookery_protocol::Agent;
use rookery_protocol::bus::delivery::WAKE_NOTICE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::tmux::Pane;
use crate::process::{self, Process};
use crate::{discover, external, home};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Found by a hook, which has its harness's environment, and rung by the daemon. It may hold a
/// token, so it has no `Debug`, and no part of it goes to a server.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bell {
    pub harness: Process,
    way: Way,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Way {
    ClaudeSocket { socket: PathBuf, token: String },
    CodexQueue { program: PathBuf, codex_home: PathBuf, search_path: String },
    OpencodePlugin { socket: PathBuf },
    Tmux(Pane),
}

impl Bell {
    pub fn find(agent: Agent, harness: &Process, plugin_socket: Option<PathBuf>) -> Option<Self> {
        let runs_with = |words: &[&str]| {
            let arguments = process::arguments(harness.pid);
            arguments.iter().any(|it| words.contains(&it.split('=').next().unwrap_or(it)))
        };
        // One that runs a single prompt has no composer, whatever its pane shows.
        let pane = || {
            Pane::own(agent).filter(|_| !runs_with(&["-p", "--print", "--prompt"])).map(Way::Tmux)
        };
        let way = match agent {
            Agent::Claude => claude_socket().or_else(pane),
            Agent::Codex if runs_with(&["exec", "e"]) => None,
            Agent::Codex => codex_queue(harness),
            Agent::Opencode => plugin_socket
                .filter(|_| !runs_with(&["run"]))
                .map(|socket| Way::OpencodePlugin { socket }),
            Agent::Gemini => pane(),
            _ => None,
        };
        Some(Self { harness: harness.clone(), way: way? })
    }

    pub fn can_ring(&self) -> bool {
        self.harness.is_running()
            && match &self.way {
                Way::ClaudeSocket { socket, .. } | Way::OpencodePlugin { socket } => {
                    socket.exists()
                }
                Way::CodexQueue { program, .. } => program.exists(),
                Way::Tmux(pane) => pane.is_ready(&self.harness),
            }
    }

    pub fn ring(&self, session: &str) -> Option<()> {
        match &self.way {
            Way::ClaudeSocket { socket, token } => {
                let message = json!({ "role": "user", "content": WAKE_NOTICE });
                let prompt = json!({ "type": "user", "session_id": session, "message": message });
                write_lines(socket, &[json!({ "type": "auth", "token": token }), prompt])
            }
            Way::OpencodePlugin { socket } => {
                write_lines(socket, &[json!({ "session": session, "text": WAKE_NOTICE })])
            }
            Way::CodexQueue { program, codex_home, search_path } => {
                let mut codex = Command::new(program);
                codex.args(["queue", "--thread", session, "--message", WAKE_NOTICE]);
                codex.env("CODEX_HOME", codex_home).env("PATH", search_path);
                external::output(codex, TIMEOUT).map(drop)
            }
            Way::Tmux(pane) => pane.enter(&self.harness, WAKE_NOTICE),
        }
    }
}

fn claude_socket() -> Option<Way> {
    let token = std::env::var("CLAUDE_CODE_MESSAGING_TOKEN").ok()?;
    Some(Way::ClaudeSocket { socket: home::variable("CLAUDE_CODE_MESSAGING_SOCKET")?, token })
}

/// A service's `PATH` seldom has `codex`, or the `node` that its npm wrapper needs.
fn codex_queue(harness: &Process) -> Option<Way> {
    let running = std::fs::read_link(format!("/proc/{}/exe", harness.pid)).ok();
    let running = running.filter(|it| it.ends_with("codex"));
    Some(Way::CodexQueue {
        program: running.or_else(|| external::on_path(Path::new("codex")))?,
        codex_home: discover::root(Agent::Codex).ok()?,
        search_path: std::env::var("PATH").unwrap_or_default(),
    })
}

fn write_lines(socket: &Path, lines: &[Value]) -> Option<()> {
    let mut stream = UnixStream::connect(socket).ok()?;
    stream.set_write_timeout(Some(TIMEOUT)).ok()?;
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    stream.write_all(text.as_bytes()).ok()
}
