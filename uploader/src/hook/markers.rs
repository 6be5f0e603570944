//! Small files in which one hook leaves state for the next. Where nothing can be written, hooks do
//! the safe thing: they repeat the instructions and take no mail.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use rookery_protocol::Agent;

use super::input::HookInput;
use crate::event::SessionEvent;
use crate::{files, home};

const INSTRUCTED: &str = "instructed";
/// A `+` for each subagent that has started in this turn, and a `-` for each that has ended.
const DELEGATIONS: &str = "delegations";
/// The tools that start a subagent in Gemini CLI and Devin CLI, whose hooks look the same inside
/// one.
const SUBAGENT_TOOLS: &[&str] = &["invoke_agent", "run_subagent"];
/// Older markers are deleted, because some sessions never report their end.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct SessionMarkers {
    agent: Agent,
    session_id: String,
    folder: Option<PathBuf>,
}

impl SessionMarkers {
    pub fn of(event: &SessionEvent) -> Self {
        let folder = home::state_folder().ok().map(|state| state.join("marks"));
        Self { agent: event.agent, session_id: event.session_id.clone(), folder }
    }

    pub fn update(&self, input: &HookInput) {
        let delegates = input.tool().is_some_and(|tool| SUBAGENT_TOOLS.contains(&tool));
        match input.name() {
            "SessionStart" | "SessionEnd" => self.remove(&[INSTRUCTED, DELEGATIONS]),
            "PreCompact" | "PostCompact" => self.remove(&[INSTRUCTED]),
            "BeforeAgent" | "AfterAgent" | "UserPromptSubmit" => self.remove(&[DELEGATIONS]),
            "BeforeTool" | "PreToolUse" if delegates => {
                drop(self.open(DELEGATIONS).map(|mut file| file.write(b"+")))
            }
            "AfterTool" | "PostToolUse" if delegates => {
                drop(self.open(DELEGATIONS).map(|mut file| file.write(b"-")))
            }
            _ => {}
        }
    }

    /// Where hooks look the same in a subagent, none takes mail while any subagent runs.
    pub fn may_be_in_subagent(&self, input: &HookInput) -> bool {
        let running = || {
            let mut file = self.open(DELEGATIONS)?;
            let mut signs = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut signs)).ok()?;
            Some(signs.matches('+').count() > signs.matches('-').count())
        };
        (input.name() == "AfterTool" || self.agent == Agent::Devin) && running().unwrap_or(true)
    }

    pub fn is_instructed(&self) -> bool {
        self.path(INSTRUCTED).is_some_and(|path| path.exists())
    }

    /// Gemini CLI is instructed every time, because its compaction hook does not show whether it
    /// has compacted.
    pub fn set_instructed(&self) {
        if self.agent != Agent::Gemini && !self.is_instructed() {
            self.open(INSTRUCTED);
            self.sweep();
        }
    }

    /// Whether more messages are held than when a hook with no daemon last asked.
    pub fn is_more_held(&self, held: u64) -> bool {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join("held")) else {
            return false;
        };
        let before = files::read_json(&path, "").ok().flatten().unwrap_or(0);
        held != before
            && files::write_private(&path, held.to_string().as_bytes()).is_ok()
            && held > before
    }

    fn path(&self, mark: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}-{}.{mark}", self.agent, self.session_id)))
    }

    fn open(&self, mark: &str) -> Option<File> {
        files::create_folder(self.folder.as_ref()?).ok()?;
        File::options().read(true).append(true).create(true).open(self.path(mark)?).ok()
    }

    fn remove(&self, markers: &[&str]) {
        markers
            .iter()
            .filter_map(|mark| self.path(mark))
            .for_each(|path| drop(fs::remove_file(path)));
    }

    fn sweep(&self) {
        for entry in self.folder.iter().flat_map(fs::read_dir).flatten().flatten() {
            let age = entry
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > MAX_AGE) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
