//! One hash of every tracked or unignored file: its path, its kind and its content.
//!
//! What is staged or committed plays no part. A file is read again only if its status has changed.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::error::{Result, io_problem};
use crate::files;
use crate::git::Git;
use crate::platform::{self, FileStatus};

type Hash = [u8; 32];
/// A hash of a file's path and status.
type Stamp = [u8; 16];
const RECORD: usize = 48;
/// A file that changed more recently could change again within the same tick of a coarse clock.
const SETTLED_SECONDS: i64 = 2;
pub const MAX_SUBMODULE_DEPTH: usize = 16;

pub fn of(git: &Git) -> Result<String> {
    Ok(format!("blake3:{}", blake3::Hash::from(tree(git, 0)?).to_hex()))
}

fn tree(git: &Git, depth: usize) -> Result<Hash> {
    let cache =
        super::folder("digests").ok().map(|folder| folder.join(super::worktree_id(&git.root)));
    let now =
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs() as i64);
    // Looking for untracked files takes as long as all the rest, so it goes on meanwhile.
    let (mut entries, known) = std::thread::scope(|threads| -> Result<_> {
        let untracked =
            threads.spawn(|| git.bytes(&["ls-files", "-z", "--others", "--exclude-standard"]));
        let scan =
            Scan { git, depth, known: load(cache.as_deref()), settled: now - SETTLED_SECONDS };
        let mut entries = scan.all(&git.bytes(&["ls-files", "-z", "--cached"])?)?;
        entries.extend(
            scan.all(&untracked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)?,
        );
        Ok((entries, scan.known))
    })?;
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    entries.dedup_by(|one, other| one.path == other.path);

    let stamped = || entries.iter().filter_map(|entry| Some((entry.stamp?, entry.content)));
    if let Some(cache) = cache.filter(|_| stamped().any(|(stamp, _)| !known.contains_key(&stamp))) {
        let records: Vec<u8> =
            stamped().flat_map(|(stamp, content)| stamp.into_iter().chain(content)).collect();
        // A sandbox may have nowhere to write, and then reads every file each time.
        let _ = files::write_unsynced(&cache, &records);
    }
    let mut listing = Vec::with_capacity(entries.len() * 96);
    for Entry { path, kind, content, .. } in &entries {
        [&path[..], &[0, *kind as u8], content]
            .iter()
            .for_each(|part| listing.extend_from_slice(part));
    }
    Ok(blake3::derive_key("rookery workspace 1", &listing))
}

fn load(cache: Option<&Path>) -> HashMap<Stamp, Hash> {
    let bytes = cache.and_then(|file| fs::read(file).ok()).unwrap_or_default();
    let record = |bytes: &[u8; RECORD]| Some((*bytes.first_chunk()?, *bytes.last_chunk()?));
    let mut known = HashMap::with_capacity(bytes.len() / RECORD);
    known.extend(bytes.as_chunks().0.iter().filter_map(record));
    known
}

#[derive(Clone, Copy)]
enum Kind {
    File,
    Program,
    Link,
    Repository,
    Special,
}

struct Entry {
    path: Vec<u8>,
    kind: Kind,
    content: Hash,
    stamp: Option<Stamp>,
}

struct Scan<'one> {
    git: &'one Git,
    depth: usize,
    known: HashMap<Stamp, Hash>,
    settled: i64,
}

impl Scan<'_> {
    fn all(&self, listed: &[u8]) -> Result<Vec<Entry>> {
        let paths: Vec<&[u8]> =
            listed.split(|byte| *byte == 0).filter(|name| !name.is_empty()).collect();
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        std::thread::scope(|threads| {
            let shares = paths.chunks(paths.len().div_ceil(cores).max(256));
            let shares: Vec<_> =
                shares.map(|paths| threads.spawn(|| self.entries_of(paths))).collect();
            let mut entries = Vec::with_capacity(paths.len());
            for share in shares {
                entries
                    .extend(share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(entries)
        })
    }

    fn entries_of(&self, paths: &[&[u8]]) -> Result<Vec<Entry>> {
        let mut entries = Vec::with_capacity(paths.len());
        let mut last_folder = (Path::new(""), true);
        for path in paths.iter().map(|name| name.strip_suffix(b"/").unwrap_or(name)) {
            let relative = platform::path_from_bytes(path);
            let folder = relative.parent().unwrap_or(Path::new(""));
            if folder.as_os_str() != last_folder.0.as_os_str() {
                // Git still lists the files of a folder that a link has replaced.
                let is_link = |ancestor: &Path| {
                    self.git
                        .root
                        .join(ancestor)
                        .symlink_metadata()
                        .is_ok_and(|metadata| metadata.is_symlink())
                };
                last_folder = (folder, !folder.ancestors().any(is_link));
            }
            if last_folder.1 {
                entries.extend(self.entry(path, &self.git.root.join(relative))?);
            }
        }
        Ok(entries)
    }

    /// A file that is gone is left out, so that staging its deletion changes nothing.
    fn entry(&self, path: &[u8], full: &Path) -> Result<Option<Entry>> {
        let status = match full.symlink_metadata() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            status => status.map_err(io_problem("read", full))?,
        };
        let mut stamp = None;
        let (kind, content) = if status.is_file() {
            let file = FileStatus::of(&status);
            let own = self::stamp(path, &file);
            stamp = (file.changed.0 < self.settled).then_some(own);
            let content = self.known.get(&own).copied().map_or_else(|| read(full, path, own), Ok);
            (
                if file.owner_may_execute { Kind::Program } else { Kind::File },
                content.map_err(io_problem("read", full))?,
            )
        } else if status.is_symlink() {
            let target = full.read_link().map_err(io_problem("read", full))?;
            (Kind::Link, blake3::hash(target.as_os_str().as_encoded_bytes()).into())
        } else if !status.is_dir() {
            (Kind::Special, Hash::default())
        } else if is_submodule(full) && self.depth < MAX_SUBMODULE_DEPTH {
            (Kind::Repository, tree(&Git { root: full.into() }, self.depth + 1)?)
        } else {
            return Ok(None);
        };
        Ok(Some(Entry { path: path.into(), kind, content, stamp }))
    }
}

/// Whether the folder is a submodule or another nested repository. A linked worktree is not,
/// because it is another workspace.
pub fn is_submodule(folder: &Path) -> bool {
    let marker = folder.join(".git");
    match fs::read_to_string(&marker) {
        Ok(pointer) => {
            !folder.join(pointer.trim_start_matches("gitdir:").trim()).join("commondir").exists()
        }
        Err(_) => marker.is_dir(),
    }
}

fn stamp(path: &[u8], status: &FileStatus) -> Stamp {
    let times = [status.modified.0, status.modified.1, status.changed.0, status.changed.1]
        .map(i64::to_le_bytes);
    let mut hasher = blake3::Hasher::new();
    hasher
        .update(times.as_flattened())
        .update([status.id, status.size].map(u64::to_le_bytes).as_flattened());
    hasher.update(path).finalize().as_bytes().first_chunk().copied().unwrap_or_default()
}

fn read(full: &Path, path: &[u8], expected: Stamp) -> io::Result<Hash> {
    let file = platform::open_without_following(full)?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(&file)?;
    let is_unchanged = stamp(path, &FileStatus::of(&file.metadata()?)) == expected;
    is_unchanged
        .then(|| hasher.finalize().into())
        .ok_or_else(|| io::Error::other("it changed while it was read"))
}
