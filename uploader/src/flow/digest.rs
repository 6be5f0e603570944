//! One hash of every tracked or unignored file: its path, its kind and its content.
//!
//! What is staged or committed plays no part. A file is read again only if its status has changed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::OFlags;

use crate::git::Git;
use crate::{Result, home, io_problem};

type Hash = [u8; 32];
/// A hash of a file's path and status.
type Stamp = [u8; 16];
const RECORD: usize = 48;
/// A file that changed more recently could change again within the same tick of a coarse clock.
const SETTLED_SECONDS: i64 = 2;
pub const DEEPEST_SUBMODULE: usize = 16;

pub fn of(git: &Git) -> Result<String> {
    Ok(format!("blake3:{}", blake3::Hash::from(tree(git, 0)?).to_hex()))
}

fn tree(git: &Git, depth: usize) -> Result<Hash> {
    let cache = super::folder("digests").ok().map(|it| it.join(super::worktree_id(&git.root)));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs() as i64);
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
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    entries.dedup_by(|a, b| a.path == b.path);

    let stamped = || entries.iter().filter_map(|it| Some((it.stamp?, it.content)));
    if let Some(cache) = cache.filter(|_| stamped().any(|(stamp, _)| !known.contains_key(&stamp))) {
        let records: Vec<u8> =
            stamped().flat_map(|(stamp, content)| stamp.into_iter().chain(content)).collect();
        // A sandbox may have nowhere to write, and then reads every file each time.
        let _ = home::write_unsynced(&cache, &records);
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
    let bytes = cache.and_then(|it| fs::read(it).ok()).unwrap_or_default();
    let record = |it: &[u8; RECORD]| Some((*it.first_chunk()?, *it.last_chunk()?));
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

struct Scan<'a> {
    git: &'a Git,
    depth: usize,
    known: HashMap<Stamp, Hash>,
    settled: i64,
}

impl Scan<'_> {
    fn all(&self, listed: &[u8]) -> Result<Vec<Entry>> {
        let paths: Vec<&[u8]> =
            listed.split(|byte| *byte == 0).filter(|it| !it.is_empty()).collect();
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        std::thread::scope(|threads| {
            let shares = paths.chunks(paths.len().div_ceil(cores).max(256));
            let shares: Vec<_> = shares.map(|paths| threads.spawn(|| self.share(paths))).collect();
            let mut entries = Vec::with_capacity(paths.len());
            for share in shares {
                entries
                    .extend(share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(entries)
        })
    }

    fn share(&self, paths: &[&[u8]]) -> Result<Vec<Entry>> {
        let mut entries = Vec::with_capacity(paths.len());
        let mut last_folder = (Path::new(""), true);
        for path in paths.iter().map(|it| it.strip_suffix(b"/").unwrap_or(it)) {
            let relative = Path::new(OsStr::from_bytes(path));
            let folder = relative.parent().unwrap_or(Path::new(""));
            if folder.as_os_str() != last_folder.0.as_os_str() {
                // Git still lists the files of a folder that a link has replaced.
                let is_link = |it: &Path| {
                    self.git.root.join(it).symlink_metadata().is_ok_and(|it| it.is_symlink())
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
            let own = self::stamp(path, &status);
            stamp = (status.ctime() < self.settled).then_some(own);
            let content = self.known.get(&own).copied().map_or_else(|| read(full, path, own), Ok);
            (
                if status.mode() & 0o100 == 0 { Kind::File } else { Kind::Program },
                content.map_err(io_problem("read", full))?,
            )
        } else if status.is_symlink() {
            let target = full.read_link().map_err(io_problem("read", full))?;
            (Kind::Link, blake3::hash(target.as_os_str().as_bytes()).into())
        } else if !status.is_dir() {
            (Kind::Special, Hash::default())
        } else if is_submodule(full) && self.depth < DEEPEST_SUBMODULE {
            (Kind::Repository, tree(&Git { root: full.into() }, self.depth + 1)?)
        } else {
            return Ok(None);
        };
        Ok(Some(Entry { path: path.into(), kind, content, stamp }))
    }
}

/// Or any other repository inside this one. A linked worktree is someone else's workspace.
pub fn is_submodule(folder: &Path) -> bool {
    let marker = folder.join(".git");
    match fs::read_to_string(&marker) {
        Ok(pointer) => {
            !folder.join(pointer.trim_start_matches("gitdir:").trim()).join("commondir").exists()
        }
        Err(_) => marker.is_dir(),
    }
}

fn stamp(path: &[u8], status: &fs::Metadata) -> Stamp {
    let times = [status.mtime(), status.mtime_nsec(), status.ctime(), status.ctime_nsec()]
        .map(i64::to_le_bytes);
    let mut hasher = blake3::Hasher::new();
    hasher
        .update(times.as_flattened())
        .update([status.ino(), status.size()].map(u64::to_le_bytes).as_flattened());
    hasher.update(path).finalize().as_bytes().first_chunk().copied().unwrap_or_default()
}

fn read(full: &Path, path: &[u8], expected: Stamp) -> io::Result<Hash> {
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(full)?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(&file)?;
    let is_still = stamp(path, &file.metadata()?) == expected;
    is_still
        .then(|| hasher.finalize().into())
        .ok_or_else(|| io::Error::other("it changed while it was read"))
}
