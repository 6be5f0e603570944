//! Wakes a session by typing into its tmux pane. When in doubt, it does not type.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rookery_protocol::Agent;
use serde::{Deserialize, Serialize};

use super::input_box;
use crate::platform::process_table::{self, Process};
use crate::subprocess;

const TIMEOUT: Duration = Duration::from_secs(3);
/// An Enter that follows text too closely counts as part of a paste.
const KEY_PAUSE: Duration = Duration::from_millis(500);
const MAX_POLLS: usize = 40;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    agent: Agent,
    program: PathBuf,
    socket: PathBuf,
    id: String,
}

impl Pane {
    /// The pane that this process was started in.
    pub fn own(agent: Agent) -> Option<Self> {
        let server = std::env::var("TMUX").ok()?;
        let id = std::env::var("TMUX_PANE").ok()?;
        let socket = server.rsplitn(3, ',').last()?.into();
        Some(Self { agent, program: subprocess::on_path(Path::new("tmux"))?, socket, id })
    }

    pub fn is_ready(&self, harness: &Process) -> bool {
        self.contains_only(harness, "")
    }

    /// Types the text. Enter is pressed only if the input box then holds this text and nothing
    /// else.
    pub fn enter(&self, harness: &Process, text: &str) -> Option<()> {
        self.is_ready(harness).then(|| self.tmux("send-keys", &["-l", text]))??;
        let has_arrived = |_| {
            std::thread::sleep(KEY_PAUSE);
            self.contains_only(harness, text)
        };
        (0..MAX_POLLS).any(has_arrived).then(|| std::thread::sleep(KEY_PAUSE))?;
        self.contains_only(harness, text).then(|| self.tmux("send-keys", &["Enter"]))?.map(drop)
    }

    fn contains_only(&self, harness: &Process, text: &str) -> bool {
        let screen = self.reaches(harness).then(|| self.tmux("capture-pane", &["-p"])).flatten();
        screen.is_some_and(|screen| input_box::contains_only(self.agent, &screen, text))
    }

    /// Whether keys would go to this harness alone: not to a shell, copy mode or other panes.
    fn reaches(&self, harness: &Process) -> bool {
        let format = "#{pane_in_mode}#{pane_synchronized}#{pane_input_off} #{pane_pid}";
        let said = self.tmux("display-message", &["-p", format]).unwrap_or_default();
        let top = said.trim().strip_prefix("000 ").and_then(|pid| pid.parse().ok());
        let mut lineage = process_table::lineage(harness.pid).peekable();
        lineage.peek().is_some_and(|info| info.process == *harness && info.is_foreground)
            && lineage.any(|info| Some(info.process.pid) == top)
    }

    fn tmux(&self, verb: &str, arguments: &[&str]) -> Option<String> {
        let mut tmux = Command::new(&self.program);
        // Without `-u`, a service's lack of a locale would turn the screen's borders into
        // underscores.
        tmux.args(["-u", "-S"]).arg(&self.socket).args([verb, "-t", &self.id]).args(arguments);
        subprocess::output(tmux, TIMEOUT)
    }
}
