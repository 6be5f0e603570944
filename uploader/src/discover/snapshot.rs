//! Finds history in a file or folder that is no harness's own: by its layout, else by its content.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use rookery_protocol::presence::is_id;
use rookery_protocol::redact::check_readable;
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

    /// A name such as `chat` tells no two sessions apart, so then the first record does.
    pub fn id_or_digest(&self, name: Option<&OsStr>) -> String {
        let is_distinct = |it: &&str| is_id(it) && it.len() >= 8 && it.contains(char::is_numeric);
        name.and_then(OsStr::to_str).filter(is_distinct).map(Into::into).unwrap_or_else(|| {
            let first = self.records.first().map(|it| it.get(0).unwrap_or(it).to_string());
            digest_id(&first.unwrap_or_else(|| {
                self.start.split_whitespace().collect::<String>().chars().take(128).collect()
            }))
        })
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

pub(super) fn digest_id(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].into()
}

pub(super) fn first_records(path: &Path) -> Vec<Value> {
    let lines = File::open(path)
        .into_iter()
        .flat_map(|it| BufReader::new(it.take(16 * HEAD_BYTES)).split(b'\n').map_while(Result::ok));
    let mut records = lines
        .filter(|it| !it.strip_prefix("\u{feff}".as_bytes()).unwrap_or(it).trim_ascii().is_empty())
        .take(40)
        .map(|it| lenient::parse(&it).unwrap_or_default())
        .peekable();
    let is_json = records.peek().is_some_and(|it| it.is_object() || it.is_array());
    records.take_while(|_| is_json).collect()
}

/// Also gives the files that are no history.
pub fn discover(top: &Path, is_unpacked: bool) -> (Discovery, Vec<PathBuf>) {
    let mut discovery = Discovery::default();
    let mut files = Vec::new();
    let mut roots = Vec::new();
    // A part of a harness's folder is read as it would be in its place.
    for above in top.ancestors().skip(1) {
        roots.extend(read_as_root(above, false, &mut discovery).then(|| above.to_owned()));
    }
    discovery.found.retain(|it| it.content.path().starts_with(top));
    discovery.problems.retain(|it| it.detail.contains(&*top.to_string_lossy()));
    roots.retain(|_| !discovery.found.is_empty());
    for entry in WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| !SKIPPED_FOLDERS.iter().any(|name| it.file_name() == *name))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(folder) => roots.extend(
                read_as_root(folder.path(), true, &mut discovery).then(|| folder.into_path()),
            ),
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

/// Whether it is some harness's folder, with history in it.
fn read_as_root(folder: &Path, may_be_takeout: bool, discovery: &mut Discovery) -> bool {
    // `rookery takeout` writes DEVICE/AGENT/SESSION/PATH.
    let is_takeout = |agent: Agent| {
        may_be_takeout && folder.parent().is_some_and(|it| it.ends_with(agent.as_str()))
    };
    let before = discovery.found.len();
    for harness in harnesses::ALL.iter().filter(|it| it.agent != Agent::Aider) {
        if is_takeout(harness.agent) || harness.homes.iter().any(|home| folder.ends_with(home)) {
            let agent = harness.agent;
            let root = folder.into();
            (harness.discover)(&mut Search { agent, root, is_own: false, discovery });
        }
    }
    discovery.found.len() > before
}

/// For a file that [`discover`] passed over.
pub fn why_not(path: &Path) -> String {
    let mut head = Vec::new();
    if let Err(cause) = File::open(path).and_then(|it| it.take(HEAD_BYTES).read_to_end(&mut head)) {
        return format!("it cannot be read: {cause}");
    }
    let text = String::from_utf8_lossy(&head);
    let mut lines =
        text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|it| !it.0.trim().is_empty());
    let Some((first, number)) = lines.next() else { return "it is empty".into() };
    let is_lines = path.extension().is_some_and(|it| it == "jsonl");
    match (&head[..], lenient::parse(first.as_bytes())) {
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) => "it is in UTF-16; save it as UTF-8".into(),
        ([0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', ..] | [b'7', b'z', 0xbc, ..], _) => {
            "it is packed with xz, bzip2 or 7-Zip; unpack it first".into()
        }
        _ if is_lines && let Err(cause) = check_readable(&head) => {
            format!("{cause}; {}", cause.hint())
        }
        _ if first.starts_with(r#"{"session":"#) || first.starts_with("# Session ") => {
            "this form of export is for reading; export with `--format raw`".into()
        }
        (_, Err(cause)) if is_lines => {
            format!("line {number} is not JSON, from column {}", cause.column())
        }
        _ => "no transcript that Rookery knows".into(),
    }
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
    let file = Loose { path, start, records, is_unpacked };
    let before = discovery.found.len();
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
