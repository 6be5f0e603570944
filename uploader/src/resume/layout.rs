//! Works out where a harness looks for a session's files. Paths from the server are checked, never
//! trusted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rookery_protocol::SourceRole;
use rookery_protocol::export::IMPORTED_EXPORT_PATH;
use rookery_protocol::resume::{ArchivedFile, SessionFiles};
use walkdir::WalkDir;

use crate::archive::{safe_path_parts, unsafe_path};
use crate::error::Result;

/// Claude Code cuts a longer name, and adds a hash of the directory.
const MAX_PROJECT_NAME: usize = 200;

pub enum Layout {
    Claude {
        project: PathBuf,
    },
    /// With the rollouts that are here already, by their uncompressed names.
    Codex {
        sessions: PathBuf,
        present: HashMap<String, PathBuf>,
    },
}

impl Layout {
    pub fn claude(root: &Path, directory: &str) -> Self {
        Self::Claude { project: root.join("projects").join(project_name(directory)) }
    }

    pub fn codex(root: &Path) -> Self {
        let mut present = HashMap::new();
        let trees = ["sessions", "archived_sessions"].map(|tree| root.join(tree));
        let walk = |tree| WalkDir::new(tree).follow_links(true).max_depth(5).sort_by_file_name();
        for entry in trees.iter().flat_map(walk).flatten() {
            let name = entry.file_name().to_string_lossy().trim_end_matches(".zst").to_owned();
            present.entry(name).or_insert(entry.into_path());
        }
        Self::Codex { sessions: root.join("sessions"), present }
    }

    /// The same session in Claude Code's other projects.
    pub fn copies_in_other_projects(&self, id: &str) -> Vec<PathBuf> {
        let Self::Claude { project } = self else { return Vec::new() };
        let all =
            project.parent().and_then(|projects| projects.read_dir().ok()).into_iter().flatten();
        let others = all.flatten().map(|entry| entry.path()).filter(|other| other != project);
        others
            .map(|other| other.join(format!("{id}.jsonl")))
            .filter(|file| file.is_file())
            .collect()
    }

    /// `None` for a file that is not put back.
    pub fn target_path(
        &self,
        session: &SessionFiles,
        file: &ArchivedFile,
    ) -> Result<Option<PathBuf>> {
        if file.path == IMPORTED_EXPORT_PATH {
            return Ok(None);
        }
        let parts = safe_path_parts(&file.path)?;
        let id = session.session_id.as_str();
        Ok(Some(match (self, &parts[..]) {
            (Self::Claude { project }, _) if session.is_main(file) => {
                project.join(format!("{id}.jsonl"))
            }
            (Self::Claude { project }, ["projects", _, name]) if name.starts_with("agent-") => {
                project.join(name)
            }
            (Self::Claude { project }, ["projects", _, top, rest @ ..])
                if *top == id && matches!(rest, ["subagents" | "tool-results", _, ..]) =>
            {
                project.join(top).join(rest.join("/"))
            }
            // Its title is a line in a file that all sessions share.
            (Self::Codex { .. }, _) if file.role == SourceRole::Metadata => return Ok(None),
            (Self::Codex { sessions, present }, [.., name]) => {
                let name = name.trim_end_matches(".zst");
                let day = day_folder(name).ok_or_else(|| unsafe_path(&file.path))?;
                present.get(name).cloned().unwrap_or_else(|| sessions.join(day).join(name))
            }
            _ => return Err(unsafe_path(&file.path)),
        }))
    }
}

/// `2026/03/02`, from `rollout-2026-03-02T09-00-00-ID.jsonl`.
fn day_folder(name: &str) -> Option<String> {
    let day = name.strip_prefix("rollout-")?.strip_suffix(".jsonl")?.get(..10)?;
    Some(day.parse::<jiff::civil::Date>().ok()?.strftime("%Y/%m/%d").to_string())
}

/// Claude Code's folder name for a directory. It counts UTF-16 units, because the harness is
/// JavaScript.
fn project_name(directory: &str) -> String {
    let spell =
        |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = directory.encode_utf16().map(spell).collect();
    if name.len() <= MAX_PROJECT_NAME {
        return name;
    }
    let mix = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let hash = directory.encode_utf16().fold(0, mix).unsigned_abs();
    let rests =
        std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|quotient| *quotient > 0));
    let digits: Vec<char> = rests.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{}-{}", &name[..MAX_PROJECT_NAME], String::from_iter(digits.iter().rev()))
}
