//! Finds the harnesses' files. They are only ever opened for reading.

mod claude;
mod codex;
mod content;
mod gemini;
mod lenient;
mod opencode;

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use rookery_protocol::sync::Source;
use rookery_protocol::trace::HOOKED_COMMITS;
use rookery_protocol::{Agent, Problem, SourceRole};
use walkdir::{DirEntry, WalkDir};

pub use content::{Content, RowSink, Rows, Snapshot};

use crate::probe::scratch;
use crate::trace::hooked;
use crate::{Result, home, io_problem};

/// How far into a file its session's id is looked for, when its name does not give it.
const HEAD_BYTES: u64 = 1024 * 1024;

#[derive(Clone)]
pub struct Found {
    pub source: Source,
    pub content: Content,
    pub snapshot: Snapshot,
    /// Where the session worked, for a harness whose records do not say.
    pub directories: Vec<String>,
}

#[derive(Default)]
pub struct Discovery {
    /// Most recently written first.
    pub found: Vec<Found>,
    /// Folders and files that exist but could not be looked at.
    pub problems: Vec<Problem>,
}

/// The folder where a harness keeps its files.
pub fn root(agent: Agent) -> Result<PathBuf> {
    let below = |variable, default_parent: &str, name: &str| match home::variable(variable) {
        Some(parent) => Ok(parent.join(name)),
        None => Ok(home::user_home()?.join(default_parent).join(name)),
    };
    let root: Result<PathBuf> = match agent {
        Agent::Claude => below("CLAUDE_CONFIG_DIR", ".claude", ""),
        Agent::Codex => below("CODEX_HOME", ".codex", ""),
        Agent::Opencode => below("XDG_DATA_HOME", ".local/share", "opencode"),
        Agent::Gemini => below("GEMINI_CLI_HOME", "", ".gemini"),
        _ => below("XDG_DATA_HOME", ".local/share", "devin"),
    };
    Ok(root?.components().collect())
}

/// A folder in which a change may mean that a harness has written history.
pub struct Watched {
    pub folder: PathBuf,
    pub recursive: bool,
}

pub fn watched(agent: Agent) -> Result<Vec<Watched>> {
    if scratch::current().is_some() {
        return Ok(Vec::new());
    }
    let root = root(agent)?;
    let trees: &[&str] = match agent {
        Agent::Claude => &["projects"],
        Agent::Codex => &["sessions", "archived_sessions"],
        Agent::Opencode => return Ok(opencode::watched(&root)),
        Agent::Gemini => &["tmp"],
        _ => &[],
    };
    Ok(trees.iter().map(|tree| Watched { folder: root.join(tree), recursive: true }).collect())
}

pub fn everything() -> Result<Discovery> {
    of(Agent::LOCAL)
}

pub fn of(agents: &[Agent]) -> Result<Discovery> {
    let mut discovery = Discovery::default();
    // A probe's server gets none of the person's history.
    if scratch::current().is_some() {
        return Ok(discovery);
    }
    for &agent in agents {
        let mut search = Search { agent, root: root(agent)?, discovery: &mut discovery };
        match agent {
            Agent::Claude => claude::discover(&mut search),
            Agent::Codex => codex::discover(&mut search),
            Agent::Opencode => opencode::discover(&mut search),
            Agent::Gemini => gemini::discover(&mut search),
            _ => {}
        }
        search.add_hooked_commits();
    }
    // Nor does any other server get a probe's, whose first lines may name no directory.
    discovery.found.retain(|found| {
        !found.directories.iter().chain([&found.source.path]).any(|it| scratch::is_named_in(it))
    });
    discovery.found.sort_unstable_by_key(|found| std::cmp::Reverse(found.snapshot.modified_at));
    Ok(discovery)
}

/// One harness's part of a discovery.
struct Search<'a> {
    agent: Agent,
    root: PathBuf,
    discovery: &'a mut Discovery,
}

/// What a harness's module knows about a source.
struct Identity<'a> {
    /// Whatever stays the same for as long as it is the same source.
    name: &'a str,
    session_id: &'a str,
    within: Option<&'a str>,
    role: SourceRole,
}

impl Search<'_> {
    /// The regular files below a folder of the root, each with its path from the root.
    fn files(&mut self, folder: &str, depth: usize) -> Vec<(String, DirEntry)> {
        let mut files = Vec::new();
        self.each_file(folder, depth, |_, path, entry| files.push((path, entry)));
        files
    }

    fn each_file(
        &mut self,
        folder: &str,
        depth: usize,
        mut see: impl FnMut(&mut Self, String, DirEntry),
    ) {
        for entry in WalkDir::new(self.root.join(folder)).follow_links(true).max_depth(depth) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let relative = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
                    see(self, relative.to_string_lossy().into_owned(), entry);
                }
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(&self.root).to_owned();
                    error.into_io_error().into_iter().for_each(|cause| self.note(&path, cause));
                }
            }
        }
    }

    /// Only beside their session's transcript, by which the rules judge them.
    fn add_hooked_commits(&mut self) {
        for file in
            hooked::folder(self.agent).into_iter().flat_map(std::fs::read_dir).flatten().flatten()
        {
            let session_id = &*file.file_name().to_string_lossy().into_owned();
            let is_its = |it: &Found| {
                (it.source.agent, &*it.source.session_id, it.source.role)
                    == (self.agent, session_id, SourceRole::Transcript)
            };
            if self.discovery.found.iter().any(is_its) {
                let identity = Identity {
                    name: &format!("{session_id}/{HOOKED_COMMITS}"),
                    session_id,
                    within: None,
                    role: SourceRole::Metadata,
                };
                self.add(HOOKED_COMMITS, Content::File(file.path()), identity);
            }
        }
    }

    /// What does not exist, or has just been deleted, is ordinary.
    fn note(&mut self, path: &Path, cause: std::io::Error) {
        if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) {
            self.discovery.problems.push(io_problem("read", path)(cause));
        }
    }

    fn add(&mut self, path: &str, content: Content, identity: Identity) {
        self.add_in(Vec::new(), path, content, identity);
    }

    fn add_in(
        &mut self,
        directories: Vec<String>,
        path: &str,
        content: Content,
        identity: Identity,
    ) {
        let Identity { name, session_id, within, role } = identity;
        let source = Source {
            key: blake3::hash(format!("{}/{name}", self.agent).as_bytes()).to_hex()[..32].into(),
            path: path.into(),
            agent: self.agent,
            session_id: session_id.into(),
            within: within.map(Into::into),
            role,
        };
        match content.snapshot() {
            Ok(snapshot) => {
                self.discovery.found.push(Found { source, content, snapshot, directories })
            }
            Err(cause) => self.note(content.path(), cause),
        }
    }
}

/// The first string value of this member near the start of a file.
pub fn first_member(content: &Content, member: &str) -> Option<String> {
    let mut head = Vec::new();
    content.open().ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let name = format!("\"{member}\"");
    memchr::memmem::find_iter(&head, &name).find_map(|at| {
        let value = head[at + name.len()..].trim_ascii_start().strip_prefix(b":")?;
        let text: String = serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()?;
        rookery_protocol::presence::is_id(&text).then_some(text)
    })
}
