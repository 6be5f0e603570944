//! Lists the files of a commit, and makes an index out of such files from another server.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::directory::{self, segment_files};
use super::schema::VERSION;
use super::snapshot::SharedIndex;
use crate::Progress;
use crate::error::{IndexError, Result};

/// The name and the version together say what a file holds, on any server.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct CommitFile {
    pub name: String,
    pub version: u64,
    pub length: u64,
}

impl CommitFile {
    fn of(folder: &Path, name: String) -> Result<Self> {
        let path = folder.join(&name);
        // A segment's files never change. But two servers that began from one copy may each write
        // their own removals under the same name.
        let version = if name.ends_with(".del") { xxh3_64(&fs::read(&path)?) } else { 0 };
        Ok(Self { name, version, length: path.metadata()?.len() })
    }
}

/// One commit of an index.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Commit {
    layout: u32,
    pub progress: Progress,
    pub files: Vec<CommitFile>,
    /// Tantivy's list of segments.
    meta: String,
}

impl Commit {
    /// `None` before the first commit. A merge may take its files away at any time.
    pub(crate) fn of(shared: &SharedIndex) -> Result<Option<Self>> {
        let meta = shared.index.load_metas()?;
        let Some(payload) = &meta.payload else { return Ok(None) };
        let names = meta.segments.iter().flat_map(segment_files);
        let files =
            names.map(|name| CommitFile::of(&shared.folder, name)).collect::<Result<_>>()?;
        Ok(Some(Self {
            layout: VERSION,
            progress: serde_json::from_str(payload).map_err(IndexError::damaged)?,
            files,
            meta: serde_json::to_string(&meta).map_err(IndexError::damaged)?,
        }))
    }

    /// Whether this version can open it.
    pub fn is_readable(&self) -> bool {
        let is_plain = |name: &str| Path::new(name).file_name().is_some_and(|own| own == name);
        self.layout == VERSION && self.files.iter().all(|file| is_plain(&file.name))
    }

    /// Wipes the index under `root`, and returns a folder for this commit's files.
    pub fn begin_restore(&self, root: &Path) -> Result<PathBuf> {
        directory::replace_folder(root)
    }

    /// Once the files are in `folder`, this makes an index of them. Until then it opens as damaged.
    pub fn finish_restore(&self, folder: &Path) -> Result<()> {
        // Tantivy deletes only the files that it has on this list.
        let names: HashSet<_> = self.files.iter().map(|file| &file.name).collect();
        let managed = serde_json::to_vec(&names).map_err(IndexError::damaged)?;
        fs::write(folder.join(".managed.json"), managed)?;
        Ok(fs::write(folder.join("meta.json"), &self.meta)?)
    }
}
