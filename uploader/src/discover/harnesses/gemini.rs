//! Finds Gemini CLI's sessions in `tmp/PROJECT/chats/`, and their long outputs in a folder beside
//! it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rookery_protocol::SourceRole::{Output, Transcript};
use serde_json::Value;
use walkdir::DirEntry;

use crate::discover::content::{Content, HEAD_BYTES, RowSink, Rows, Snapshot};
use crate::discover::lenient_json;
use crate::discover::loose_file::LooseFile;
use crate::discover::reading::first_json_string;
use crate::discover::search::{SearchContext, SourceIdentity};
use crate::error::Result;

/// Caches the session id of each chat file, so that the file need not be opened again.
static SESSION_IDS: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());

pub fn discover(search: &mut SearchContext) {
    let mut files = search.files("tmp", 4);
    // A chat can exist several times, because Gemini CLI copied project folders when it renamed
    // them, and copies a JSON document into a log on resume. The longest log is the one in use.
    files.sort_by_cached_key(|(path, entry)| {
        let length = entry.metadata().map_or(0, |file| file.len());
        (std::cmp::Reverse((path.ends_with(".jsonl"), length)), path.clone())
    });
    let mut ids = SESSION_IDS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut earlier: BTreeMap<_, _> =
        ids.extract_if(.., |path, _| path.starts_with(&search.root)).collect();
    let mut projects = BTreeMap::new();
    let mut names = BTreeSet::new();
    for (path, entry) in &files {
        let parts: Vec<&str> = path.split('/').collect();
        let [_, project, below @ ..] = &parts[..] else { continue };
        let name = below.join("/");
        let name = name.strip_suffix(".jsonl").or(name.strip_suffix(".json")).unwrap_or(&name);
        if names.contains(name) {
            continue;
        }
        let (session_id, within, role) = match *below {
            ["chats", ref parent @ .., file] if is_chat(file) => {
                let Some(id) = earlier.remove(entry.path()).or_else(|| session_id(entry)) else {
                    continue;
                };
                ids.insert(entry.path().into(), id.clone());
                (id, parent.first().copied(), Transcript)
            }
            ["tool-outputs", folder, file] if file.ends_with(".txt") => {
                match folder.strip_prefix("session-") {
                    Some(id) if !id.is_empty() && !entry.path_is_symlink() => {
                        (id.into(), None, Output)
                    }
                    _ => continue,
                }
            }
            _ => continue,
        };
        names.insert(name.to_owned());
        let mut content = Content::File(entry.path().into());
        let mut name = name.to_owned();
        if path.ends_with(".json") && is_document(entry.path()) {
            let Ok(snapshot) = content.snapshot() else { continue };
            content = Content::Rows(Arc::new(Document { path: entry.path().into(), snapshot }));
            name.push_str(".json");
        }
        let directory =
            projects.entry(*project).or_insert_with(|| directory(&search.root, project));
        let identity = SourceIdentity { name: &name, session_id: &session_id, within, role };
        search.add_with_directories(directory.iter().cloned().collect(), path, content, identity);
    }
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let id = file.first().get("projectHash").and(file.first()["sessionId"].as_str())?;
    if !file.first()["messages"].is_array() {
        return file.add_as(search, id, None);
    }
    let document = Document {
        path: file.path.into(),
        snapshot: Content::File(file.path.into()).snapshot().ok()?,
    };
    search.add(&file.name(), Content::Rows(Arc::new(document)), SourceIdentity::transcript(id));
    Some(())
}

/// Whether a `.json` file is one document. In an export from Rookery it holds JSON lines instead.
fn is_document(path: &Path) -> bool {
    let first = File::open(path)
        .ok()
        .and_then(|file| BufReader::new(file.take(4096)).split(b'\n').next()?.ok());
    first
        .and_then(|line| lenient_json::parse(&line).ok())
        .is_none_or(|record| record["messages"].is_array())
}

fn is_chat(file: &str) -> bool {
    !file.starts_with('.') && (file.ends_with(".jsonl") || file.ends_with(".json"))
}

/// Returns `None` for a file with no conversation. Every start writes one, even when it then
/// resumes an older file.
fn session_id(entry: &DirEntry) -> Option<String> {
    let head = BufReader::new(File::open(entry.path()).ok()?.take(HEAD_BYTES));
    let is_preamble = |line: &Vec<u8>| {
        let Ok(record) = lenient_json::parse(line) else { return line.trim_ascii().is_empty() };
        let is_context = |message: &Value| {
            let text = message["content"][0]["text"].as_str();
            message["id"].is_null()
                || text.is_some_and(|text| text.starts_with("<session_context>"))
        };
        let lists = [&record["$set"]["messages"], &record["messages"]];
        lists.into_iter().filter_map(Value::as_array).flatten().chain([&record]).all(is_context)
    };
    if head.split(b'\n').map_while(Result::ok).all(|line| is_preamble(&line)) {
        return None;
    }
    let named = first_json_string(&Content::File(entry.path().into()), "sessionId");
    named.or_else(|| Some(entry.path().file_stem()?.to_str()?.into()))
}

/// The directory that a project's folder stands for.
fn directory(root: &Path, project: &str) -> Option<String> {
    let marked = fs::read_to_string(root.join("tmp").join(project).join(".project_root")).ok();
    marked.map(|path| path.trim().to_owned()).filter(|path| !path.is_empty()).or_else(|| {
        let registry = lenient_json::parse(&fs::read(root.join("projects.json")).ok()?).ok()?;
        let mut projects = registry["projects"].as_object()?.iter();
        projects.find(|(_, name)| *name == project).map(|(path, _)| path.clone())
    })
}

/// The older form: one document that is rewritten whole. It ships as the newer form's lines.
struct Document {
    path: PathBuf,
    snapshot: Snapshot,
}

impl Rows for Document {
    fn path(&self) -> &Path {
        &self.path
    }

    fn snapshot(&self) -> Snapshot {
        self.snapshot.clone()
    }

    fn export(&self, sink: &mut dyn RowSink) -> io::Result<()> {
        let Value::Object(mut header) = lenient_json::parse(&fs::read(&self.path)?)? else {
            return Err(io::Error::other("it is not a Gemini CLI session"));
        };
        let messages = header.shift_remove("messages").unwrap_or_default();
        header.shift_remove("lastUpdated");
        let header = Value::Object(header);
        let rows = [&header].into_iter().chain(messages.as_array().into_iter().flatten());
        for (index, row) in rows.enumerate() {
            let id = row["id"].as_str().map_or_else(|| format!("#{index}"), String::from);
            let line = serde_json::to_vec(row)?;
            if sink.wants(&id, &blake3::hash(&line).to_hex()[..16]) {
                sink.put(&line)?;
            }
        }
        Ok(())
    }
}
