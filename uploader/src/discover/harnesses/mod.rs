//! The one list of harnesses on the device, and the folders in which each keeps its history.

mod aider;
mod antigravity;
mod claude;
mod codex;
mod cowork;
mod cursor;
mod devin;
mod documents;
mod gemini;
mod json_lines;
pub mod opencode;

use std::path::{Path, PathBuf};

use rookery_protocol::{Agent, Code};

use super::loose_file::LooseFile;
use super::search::SearchContext;
use crate::error::Result;
use crate::{files, home};

pub struct HarnessFormat {
    pub agent: Agent,
    /// The folders that hold its history, relative to a home folder.
    pub homes: &'static [&'static str],
    /// An environment variable that moves the first of those folders, and the path to add to its
    /// value.
    variable: Option<(&'static str, &'static str)>,
    /// The subfolders to watch for changes, with all below them. `.` is the folder without its
    /// subfolders.
    pub watched: &'static [&'static str],
    pub discover: fn(&mut SearchContext),
    /// For `import`: adds a file from anywhere, if its content is in this harness's format.
    pub recognize: fn(&mut SearchContext, &LooseFile) -> Option<()>,
}

/// Where an application keeps its settings on Linux, macOS and Windows.
macro_rules! application {
    ($($name:literal),+; $below:literal) => {
        &[$(concat!(".config/", $name, $below), concat!("Library/Application Support/", $name, $below), concat!("AppData/Roaming/", $name, $below)),+]
    };
}

macro_rules! harnesses {
    ($($agent:ident in $homes:expr, $variable:expr, $watched:expr, $discover:expr, $recognize:expr;)+) => {
        pub const ALL: &[HarnessFormat] = &[$(
            HarnessFormat { agent: Agent::$agent, homes: $homes, variable: $variable, watched: &$watched, discover: $discover, recognize: $recognize }
        ),+];
    };
}

// Each line has the fields of `HarnessFormat` in order. Qwen Code comes before Claude Code, because
// its records would also be recognized as Claude Code's.
harnesses! {
    Qwen in &[".qwen"], Some(("QWEN_HOME", "")), ["projects"], json_lines::qwen, json_lines::recognize_qwen;
    Claude in &[".claude"], Some(("CLAUDE_CONFIG_DIR", "")), ["projects"], claude::discover, claude::recognize;
    Claude in application!("Claude"; ""), None, [], cowork::discover, |_, _| None;
    Codex in &[".codex"], Some(("CODEX_HOME", "")), ["sessions", "archived_sessions"], codex::discover, codex::recognize;
    Opencode in &[".local/share/opencode"], Some(("XDG_DATA_HOME", "opencode")), [], opencode::discover, opencode::recognize;
    Gemini in &[".gemini"], Some(("GEMINI_CLI_HOME", ".gemini")), ["tmp"], gemini::discover, gemini::recognize;
    Antigravity in &[".gemini/antigravity-cli", ".gemini/antigravity", ".gemini/antigravity-ide"], None, [], antigravity::discover, antigravity::recognize;
    Devin in &[".local/share/devin", "Library/Application Support/devin"], Some(("XDG_DATA_HOME", "devin")), ["cli"], devin::discover, devin::recognize;
    Copilot in &[".copilot"], Some(("COPILOT_HOME", "")), ["session-state"], json_lines::copilot, json_lines::recognize_copilot;
    Pi in &[".pi/agent"], Some(("PI_CODING_AGENT_DIR", "")), ["sessions"], json_lines::pi, json_lines::recognize_pi;
    Droid in &[".factory"], None, ["sessions"], json_lines::droid, json_lines::recognize_droid;
    Cursor in &[".cursor"], Some(("CURSOR_CONFIG_DIR", "")), ["projects", "chats"], cursor::discover, cursor::recognize;
    Cursor in application!("Cursor"; "/User/globalStorage"), None, ["."], cursor::editor::discover, cursor::editor::recognize;
    Amp in &[".local/share/amp"], Some(("XDG_DATA_HOME", "amp")), ["threads"], documents::amp, documents::recognize_amp;
    Cline in &[".cline/data"], Some(("CLINE_DATA_DIR", "")), ["sessions", "tasks"], documents::cline, documents::recognize_cline;
    Cline in application!("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf"; "/User/globalStorage/saoudrizwan.claude-dev"), None, ["tasks"], documents::cline, |_, _| None;
    Aider in &[""], None, [], aider::discover, aider::recognize;
    Custom in &[".rookery/transcripts"], None, [""], json_lines::custom, json_lines::recognize_custom;
}

/// The harnesses that can be discovered, each once, in the order of `Agent::ALL`.
pub fn agents() -> Vec<Agent> {
    Agent::ALL
        .iter()
        .copied()
        .filter(|agent| ALL.iter().any(|harness| harness.agent == *agent))
        .collect()
}

impl HarnessFormat {
    /// The folders to search. The first is this device's own.
    pub fn roots(&self, extra: &[Root]) -> Result<Vec<PathBuf>> {
        let home = home::user_home()?;
        let mut roots = Vec::new();
        let homes = extra.iter().filter(|root| root.agent.is_none()).map(|root| &root.folder);
        for home in [&home].into_iter().chain(homes) {
            roots.extend(self.homes.iter().map(|folder| home.join(folder)));
        }
        if let (Some(moved), Some(first)) = (
            self.variable.and_then(|(name, below)| Some(home::variable(name)?.join(below))),
            roots.first_mut(),
        ) {
            *first = moved;
        }
        roots.extend(
            extra
                .iter()
                .filter(|root| root.agent == Some(self.agent))
                .map(|root| root.folder.clone()),
        );
        Ok(roots.iter().map(|root| root.components().collect()).collect())
    }
}

/// A line of the `roots` file. It names one more folder of a harness or, with no harness, a whole
/// home folder.
pub struct Root {
    agent: Option<Agent>,
    folder: PathBuf,
}

/// Reads the `roots` file. Each line has its own result, so that a wrong line does not hide the
/// others.
pub fn extra_roots() -> Result<Vec<Result<Root>>> {
    let path = home::config_folder()?.join("roots");
    let parse = |(line, number): (&str, usize)| {
        let broken = |why: String| {
            Code::BadConfiguration.because(
                format!("{}, line {number}: {why}", path.display()),
                "write `home FOLDER`, or `HARNESS FOLDER`",
            )
        };
        let (name, folder) =
            line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let agent = (!name.eq_ignore_ascii_case("home"))
            .then(|| name.parse::<Agent>())
            .transpose()
            .map_err(|error| broken(error.to_string()))?;
        let folder = folder
            .split(" #")
            .next()
            .unwrap_or_default()
            .trim()
            .trim_matches(['"', '\''])
            .replace('\\', "/");
        let folder = match Path::new(&folder).strip_prefix("~") {
            Ok(rest) => home::user_home()?.join(rest),
            Err(_) => folder.into(),
        };
        if !folder.is_absolute() {
            return Err(broken("the folder must start with / or ~".into()));
        }
        folder.read_dir().map_err(|cause| broken(format!("{}: {cause}", folder.display())))?;
        // `~/.pi` will do for `~/.pi/agent`.
        let homes = ALL
            .iter()
            .filter(|harness| Some(harness.agent) == agent)
            .flat_map(|harness| harness.homes);
        let mut halves = homes.filter_map(|folder| folder.rsplit_once('/'));
        let below = halves.find(|(above, _)| folder.ends_with(above)).map_or("", |halves| halves.1);
        Ok(Root { agent, folder: folder.join(below) })
    };
    let is_rule =
        |(line, _): &(&str, usize)| !line.trim().is_empty() && !line.trim().starts_with('#');
    Ok(files::read_text(&path)?.lines().zip(1..).filter(is_rule).map(parse).collect())
}
