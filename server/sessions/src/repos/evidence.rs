//! Collects, during parsing, what a transcript shows about the repositories that it worked in.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use memchr::memmem;
use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::{Kind, directories, repo, text};
use rookery_transcript::block::Entry;
use rookery_transcript::{Effect, Span};
use serde::{Deserialize, Serialize};

use super::git_call::{self, Firmness, GitCall, Sighting};
use super::key::ClaimKey;
use super::{folders, queue};

const MAX_FOLDERS: usize = 32;
/// For the folder in which the session started, and for each other one.
const MAX_COMMIT_KEYS: [usize; 2] = [96, 16];
const MAX_WORKTREES: usize = 16;
const MAX_FILES: usize = 32;
const MAX_RENAMES: usize = 4;
const MAX_OPEN_CALLS: usize = 16;
const MAX_TEXT_BYTES: usize = 64 * 1024;
/// This much of a subject survives the formats that cut it short or add to it.
const SUBJECT_BYTES: usize = 16;
/// The names under which shell tools take the folder to run in.
const FOLDER_OPTIONS: &[&str] =
    &["workdir", "cwd", "Cwd", "dir_path", "directory", "working_directory"];

/// It is a stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Evidence {
    /// The remote that the harness recorded for the first folder.
    pub recorded: Option<String>,
    /// By canonical path. The path is empty while the session names no folder.
    pub folders: BTreeMap<String, FolderEvidence>,
    /// The repository of a pull request that the harness linked to the session.
    pub pull_request: Option<String>,
    /// For each old name, the new one and the Unix time at which a forge said so.
    pub renames: BTreeMap<String, (String, i64)>,
    /// Files below the first folder whose paths few projects would share.
    pub files: BTreeSet<ClaimKey>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FolderEvidence {
    /// The last of the firmest remotes that were seen.
    pub remote: Option<(String, Firmness)>,
    pub commits: BTreeSet<ClaimKey>,
    /// Other folders that git showed to be worktrees of the same repository.
    pub worktrees: BTreeSet<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Document {
    pub evidence: Evidence,
    /// The latest calls of git, by their message's number.
    open_calls: BTreeMap<u32, GitCall>,
}

pub struct EvidenceCollector {
    /// `None` in a rebuild.
    stored: Option<Document>,
    document: Document,
    start: String,
    home: String,
    /// The bytes whose messages are being observed, and where they start in their source.
    chunk: (u64, Bytes),
}

impl EvidenceCollector {
    /// `home` is what `~` stands for on the session's device.
    pub fn new(first_directory: Option<&str>, home: &str) -> Self {
        Self {
            stored: None,
            document: Document::default(),
            start: first_directory.and_then(folders::canonical).unwrap_or_default(),
            home: home.into(),
            chunk: Default::default(),
        }
    }

    /// Continues from what earlier parses stored.
    pub async fn resume(&mut self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        let query = sqlx::query_scalar!(
            "select document from repo_evidence where session_id = $1",
            session.0
        );
        let stored = query.fetch_optional(tx.conn()).await?;
        self.document =
            stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        self.stored = Some(self.document.clone());
        Ok(())
    }

    /// Takes the bytes from which the next messages were parsed. Some records make no message.
    pub fn observe_bytes(&mut self, offset: u64, bytes: Bytes) {
        if let Some(url) = members(&bytes, "\"prUrl\":").last() {
            self.document.evidence.pull_request = git_call::pull_request_repo(url);
        }
        let head = members(&bytes, "\"commit_hash\":").next().filter(|_| offset == 0);
        if let Some(id) = head.filter(|id| git_call::is_commit_id(id)) {
            let commit = Sighting::Commit { id: id.into(), subject: None };
            self.add(&self.start.clone(), commit, 0);
        }
        self.chunk = (offset, bytes);
    }

    pub fn observe(&mut self, entry: &Entry, text: &str) {
        let text = text::prefix(text, MAX_TEXT_BYTES);
        if entry.effects.contains(&Effect::Ran) {
            self.observe_command(entry, text);
        } else if entry.kind == Kind::ToolCall {
            self.observe_files(entry, text);
        } else if let Some(call) = entry.call.and_then(|call| self.document.open_calls.get(&call)) {
            let folder = call.folder.clone();
            for sighting in call.sightings(text, entry.outcome.failed) {
                self.add(&folder, sighting, entry.time / 1000);
            }
        }
    }

    fn observe_command(&mut self, entry: &Entry, text: &str) {
        if !["git", "gh ", "glab "].iter().any(|program| text.contains(program)) {
            return;
        }
        let folder = self.folder_of_call(entry.origin.record, text);
        let calls = &mut self.document.open_calls;
        match folder.and_then(|folder| GitCall::of(text, &folder, &self.home)) {
            Some(call) => calls.insert(entry.number, call),
            None => calls.remove(&entry.number),
        };
        if calls.len() > MAX_OPEN_CALLS {
            calls.pop_first();
        }
    }

    /// The folder that the call names, else the one that its record names, else the first.
    fn folder_of_call(&self, record: Span, text: &str) -> Option<String> {
        let options = text.lines().skip(1).filter_map(|line| line.split_once(": "));
        let options = options.filter(|(name, _)| FOLDER_OPTIONS.contains(name));
        let mut named: BTreeSet<String> = options.map(|(_, folder)| folder.into()).collect();
        if named.is_empty() {
            let (offset, bytes) = &self.chunk;
            let start = usize::try_from(record.offset.checked_sub(*offset)?).ok()?;
            let end = bytes.len().min(start.saturating_add(record.length as usize));
            let places = directories::named_in(bytes.get(start..end)?);
            named.extend(places.into_iter().map(|place| place.directory));
        }
        match (named.first(), named.len()) {
            (None, _) => Some(self.start.clone()),
            (Some(folder), 1) => git_call::follow(&self.start, folder, &self.home),
            _ => None,
        }
    }

    fn observe_files(&mut self, entry: &Entry, text: &str) {
        let files = &mut self.document.evidence.files;
        let edited = entry.effects.iter().filter_map(|effect| match effect {
            Effect::Edited { path } => Some(path.as_str()),
            _ => None,
        });
        let first_line = text.lines().next().unwrap_or_default();
        let opened = first_line.split_once(": ").map_or(first_line, |(_, value)| value);
        for path in edited.chain([opened]).filter_map(folders::canonical) {
            let relative = folders::below(&path, &self.start).filter(|path| is_distinctive(path));
            files.extend(relative.filter(|_| files.len() < MAX_FILES).map(ClaimKey::file));
        }
    }

    fn add(&mut self, folder: &str, sighting: Sighting, time: i64) {
        let evidence = &mut self.document.evidence;
        let sighting = match sighting {
            Sighting::Rename { from, to } => {
                if evidence.renames.len() < MAX_RENAMES {
                    evidence.renames.entry(from).or_insert((to, time));
                }
                return;
            }
            Sighting::Clone { folder, repo } => {
                let origin = Sighting::Remote { repo, firmness: Firmness::Origin };
                return self.add(&folder, origin, time);
            }
            other => other,
        };
        let has_room = evidence.folders.len() < MAX_FOLDERS
            || folder == self.start
            || evidence.folders.contains_key(folder);
        if !has_room || folder.len() > MAX_PATH_BYTES {
            return;
        }
        let known = evidence.folders.entry(folder.into()).or_default();
        let max_commit_keys = MAX_COMMIT_KEYS[usize::from(folder != self.start)];
        match sighting {
            Sighting::Remote { repo, firmness } => {
                let is_firmest = known.remote.as_ref().is_none_or(|(_, best)| firmness >= *best);
                if is_firmest {
                    known.remote = Some((repo, firmness));
                }
            }
            Sighting::Commit { id, subject } if known.commits.len() < max_commit_keys => {
                let subject =
                    subject.as_deref().map(|subject| text::prefix(subject, SUBJECT_BYTES));
                let details = [Some(""), id.get(..40), subject].into_iter().flatten();
                let short_id = text::prefix(&id, 7);
                known.commits.extend(details.map(|detail| ClaimKey::commit(short_id, detail)));
            }
            Sighting::Worktree { folder } if known.worktrees.len() < MAX_WORKTREES => {
                known.worktrees.extend((folder.len() <= MAX_PATH_BYTES).then_some(folder));
            }
            _ => {}
        }
    }

    /// `remote` is the one that the harness recorded.
    pub async fn save(
        mut self,
        tx: &mut TenantTx,
        session: SessionId,
        remote: Option<&str>,
    ) -> Result<()> {
        let recorded = remote.and_then(repo::identity);
        self.document.evidence.recorded = recorded.filter(|name| !name.contains('\0'));
        if self.stored.as_ref() == Some(&self.document) {
            return Ok(());
        }
        sqlx::query!(
            "insert into repo_evidence (session_id, document) values ($1, $2)
             on conflict (session_id) do update set document = $2",
            session.0,
            serde_json::to_string(&self.document).map_err(Error::internal)?,
        )
        .execute(tx.conn())
        .await?;
        if self.stored.is_none_or(|stored| stored.evidence != self.document.evidence) {
            queue::add_session(tx, session).await?;
        }
        Ok(())
    }
}

/// The values of the JSON members that start so. Quoted JSON does not match, as it is escaped.
fn members<'a>(bytes: &'a [u8], start: &'a str) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(bytes, start).filter_map(|at| {
        let value = bytes[at + start.len()..].trim_ascii_start().strip_prefix(b"\"")?;
        str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()
    })
}

/// Many projects have `src/app/page.tsx`. Few share a nested file whose name has several words.
fn is_distinctive(path: &str) -> bool {
    let Some((stem, _)) = folders::last_name(path).split_once('.') else { return false };
    let has_several_words = stem.trim_matches('_').contains(['_', '-'])
        || stem.chars().skip(1).any(char::is_uppercase) && stem.chars().any(char::is_lowercase);
    let is_foreign = path.starts_with('.') || path.contains("node_modules/");
    has_several_words && !is_foreign && path.matches('/').count() >= 2
}
