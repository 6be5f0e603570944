//! Finds history in a file or folder that is no harness's own: by its layout, else by its content.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use rookery_protocol::presence::is_id;
use serde_json::Value;
use walkdir::WalkDir;

use super::database::Database;
use super::{Content, Discovery, HEAD_BYTES, Identity, Search, harnesses, lenient, read_json};

const LARGEST_DOCUMENT: u64 = 256 * 1024 * 1024;
const SKIPPED_FOLDERS: &[&str] = &[".git", "node_modules"];

/// A file in no known place, with what its start holds.
pub(super) struct Loose<'a> {
    pub path: &'a Path,
    pub start: String,
    /// Its first lines, or the one document that it is.
    pub records: Vec<Value>,
    /// Its folder says nothing of where it was written.
    pub is_unpacked: bool,
}

impl Loose<'_> {
    pub fn first(&self) -> &Value {
        self.records.first().unwrap_or(&Value::Null)
    }

    pub fn first_of_type(&self, name: &str) -> Option<&Value> {
        Some(self.first()).filter(|it| it["type"] == name)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn id_in_name(&self) -> Option<&str> {
        self.path.file_stem()?.to_str().filter(|it| uuid::Uuid::try_parse(it).is_ok())
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.start.starts_with("SQLite format 3")
            && Database::open(self.path).is_ok_and(|it| it.has_table(name))
    }

    pub fn add_as(&self, search: &mut Search, id: &str, within: Option<&str>) -> Option<()> {
        let identity = Identity { within, ..Identity::transcript(id) };
        is_id(id).then(|| search.add(&self.name(), Content::File(self.path.into()), identity))
    }
}

pub(super) fn first_records(path: &Path) -> Vec<Value> {
    let lines = File::open(path)
        .into_iter()
        .flat_map(|it| BufReader::new(it.take(16 * HEAD_BYTES)).split(b'\n').map_while(Result::ok));
    let mut records = lines
        .filter(|it| !it.trim_ascii().is_empty())
        .take(40)
        .map(|it| lenient::parse(&it).unwrap_or_default())
        .peekable();
    let is_json = records.peek().is_some_and(|it| it.is_object() || it.is_array());
    records.take_while(|_| is_json).collect()
}

/// Also gives the files that are no history.
pub fn discover(top: &Path, is_unpacked: bool) -> (Discovery, Vec<PathBuf>) {
    let (mut discovery, mut files, mut roots) = (Discovery::default(), Vec::new(), Vec::new());
    for entry in WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| !SKIPPED_FOLDERS.iter().any(|name| it.file_name() == *name))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(folder) => {
                // `rookery takeout` writes DEVICE/AGENT/SESSION/PATH.
                let exported = |agent: Agent| {
                    folder.path().parent().is_some_and(|it| it.ends_with(agent.as_str()))
                };
                let is_root = |it: &&harnesses::Harness| {
                    exported(it.agent) || it.homes.iter().any(|home| folder.path().ends_with(home))
                };
                for harness in
                    harnesses::ALL.iter().filter(|it| it.agent != Agent::Aider).filter(is_root)
                {
                    let before = discovery.found.len();
                    (harness.discover)(&mut Search {
                        agent: harness.agent,
                        root: folder.path().into(),
                        is_own: false,
                        discovery: &mut discovery,
                    });
                    roots
                        .extend((discovery.found.len() > before).then(|| folder.path().to_owned()));
                }
            }
            Err(error) => discovery
                .problems
                .push(crate::io_problem("read", error.path().unwrap_or(top))(&error)),
        }
    }
    let taken: HashSet<PathBuf> =
        discovery.found.iter().map(|it| it.content.path().into()).collect();
    // opencode's older store has a file for each message and part.
    let is_part_of_a_session = |file: &Path| {
        let mut parts = roots
            .iter()
            .flat_map(|it| ["storage/message", "storage/part"].map(|below| it.join(below)));
        parts.any(|it| file.starts_with(it))
    };
    files.retain(|file| !taken.contains(file) && !is_part_of_a_session(file));
    // What a harness's own module has passed over in its folder, it has left for a reason.
    files.retain(|file| {
        roots.iter().any(|root| file.starts_with(root))
            || is_coworks(file)
            || adopt(file, is_unpacked, &mut discovery).is_none()
    });
    (discovery, files)
}

/// Its scope is known only in its place.
fn is_coworks(file: &Path) -> bool {
    file.components().any(|it| it.as_os_str() == "local-agent-mode-sessions")
}

fn adopt(path: &Path, is_unpacked: bool, discovery: &mut Discovery) -> Option<()> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start =
        String::from_utf8_lossy(&start).trim_start_matches('\u{feff}').trim_start().to_owned();
    let is_json = start.starts_with(['{', '[']);
    let mut records = if is_json { first_records(path) } else { Vec::new() };
    if is_json && records.is_empty() && path.metadata().ok()?.len() < LARGEST_DOCUMENT {
        records.push(read_json(path));
    }
    let (file, before) = (Loose { path, start, records, is_unpacked }, discovery.found.len());
    let logged = file
        .first_of_type("head")
        .and_then(|it| Some((it["agent"].as_str()?.parse::<Agent>().ok()?, it["id"].as_str()?)));
    harnesses::ALL.iter().find_map(|harness| {
        let search = &mut Search {
            agent: harness.agent,
            root: path.parent()?.into(),
            is_own: false,
            discovery,
        };
        match logged {
            Some((agent, id)) => (agent == harness.agent).then(|| file.add_as(search, id, None))?,
            None => (harness.adopt)(search, &file),
        }
    })?;
    (discovery.found.len() > before).then_some(())
}
