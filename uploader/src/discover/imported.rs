//! Finds history in a file or folder that is being imported, by its layout or else by its content.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rookery_protocol::Agent;
use rookery_protocol::redact::check_readable;
use walkdir::WalkDir;

use super::content::HEAD_BYTES;
use super::found::Discovery;
use super::loose_file::{LooseFile, first_records};
use super::reading::read_json;
use super::search::SearchContext;
use super::{harnesses, lenient_json};
use crate::error::io_problem;
use crate::files;

const MAX_DOCUMENT_BYTES: u64 = 256 * 1024 * 1024;
const SKIPPED_FOLDERS: &[&str] = &[".git", "node_modules"];

/// Also returns the files that hold no history.
pub fn discover(top: &Path, is_unpacked: bool) -> (Discovery, Vec<PathBuf>) {
    let mut discovery = Discovery::default();
    let mut files = Vec::new();
    let mut roots = Vec::new();
    // `top` may lie inside a harness's folder, and is then read as a part of that.
    for above in top.ancestors().skip(1) {
        roots.extend(read_as_root(above, false, &mut discovery).then(|| above.to_owned()));
    }
    discovery.found.retain(|found| found.content.path().starts_with(top));
    discovery.problems.retain(|problem| problem.detail.contains(&*top.to_string_lossy()));
    roots.retain(|_| !discovery.found.is_empty());
    for entry in WalkDir::new(top)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(folder) => roots.extend(
                read_as_root(folder.path(), true, &mut discovery).then(|| folder.into_path()),
            ),
            Err(error) => {
                discovery.problems.push(io_problem("read", error.path().unwrap_or(top))(&error))
            }
        }
    }
    let taken: HashSet<PathBuf> =
        discovery.found.iter().map(|found| found.content.path().into()).collect();
    // opencode's older store has a file for each message and part.
    let is_part_of_a_session = |file: &Path| {
        let mut parts = roots
            .iter()
            .flat_map(|root| ["storage/message", "storage/part"].map(|below| root.join(below)));
        parts.any(|folder| file.starts_with(folder))
    };
    files.retain(|file| !taken.contains(file) && !is_part_of_a_session(file));
    // A file that a harness's module skipped in its own folder was skipped on purpose, so it is not
    // tried again.
    files.retain(|file| {
        roots.iter().any(|root| file.starts_with(root))
            || is_cowork_file(file)
            || recognize(file, is_unpacked, &mut discovery).is_none()
    });
    (discovery, files)
}

/// Searches the folder if it looks like a harness's own, and returns whether it had history.
fn read_as_root(folder: &Path, may_be_takeout: bool, discovery: &mut Discovery) -> bool {
    // `rookery takeout` writes DEVICE/AGENT/SESSION/PATH.
    let is_takeout = |agent: Agent| {
        may_be_takeout && folder.parent().is_some_and(|parent| parent.ends_with(agent.as_str()))
    };
    let before = discovery.found.len();
    for harness in harnesses::ALL.iter().filter(|harness| harness.agent != Agent::Aider) {
        if is_takeout(harness.agent) || harness.homes.iter().any(|home| folder.ends_with(home)) {
            let agent = harness.agent;
            let root = folder.into();
            (harness.discover)(&mut SearchContext { agent, root, is_own: false, discovery });
        }
    }
    discovery.found.len() > before
}

/// Says why [`discover`] skipped a file.
pub fn skip_reason(path: &Path) -> String {
    let mut head = Vec::new();
    if let Err(cause) =
        File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
    {
        return format!("it cannot be read: {cause}");
    }
    let text = files::lossy_text(&head);
    let mut lines = text.lines().zip(1..).filter(|line| !line.0.trim().is_empty());
    let Some((first, number)) = lines.next() else { return "it is empty".into() };
    let is_lines = path.extension().is_some_and(|extension| extension == "jsonl");
    match (&head[..], lenient_json::parse(first.as_bytes())) {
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

/// A Cowork file cannot be imported by itself, because a file beside it says which folders it could
/// see.
fn is_cowork_file(file: &Path) -> bool {
    file.components().any(|part| part.as_os_str() == "local-agent-mode-sessions")
}

fn recognize(path: &Path, is_unpacked: bool, discovery: &mut Discovery) -> Option<()> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = files::lossy_text(&start).trim_start().to_owned();
    let is_json = start.starts_with(['{', '[']);
    let mut records = if is_json { first_records(path) } else { Vec::new() };
    if is_json && records.is_empty() && path.metadata().ok()?.len() < MAX_DOCUMENT_BYTES {
        records.push(read_json(path));
    }
    let file = LooseFile { path, start, records, is_unpacked };
    let before = discovery.found.len();
    let logged = file.first_of_type("head").and_then(|head| {
        Some((head["agent"].as_str()?.parse::<Agent>().ok()?, head["id"].as_str()?))
    });
    harnesses::ALL.iter().find_map(|harness| {
        let search = &mut SearchContext {
            agent: harness.agent,
            root: path.parent()?.into(),
            is_own: false,
            discovery,
        };
        match logged {
            Some((agent, id)) => (agent == harness.agent).then(|| file.add_as(search, id, None))?,
            None => (harness.recognize)(search, &file),
        }
    })?;
    (discovery.found.len() > before).then_some(())
}
