//! Brings an export's folder up to date. A list of the files that earlier exports wrote there tells
//! Rookery's files from everyone else's.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::archive::{self, StagedFile};
use crate::error::Result;
use crate::files;
use crate::http::Sink;

const LIST: &str = ".rookery-export";

/// What became of each file, by its path.
#[derive(Default, Serialize)]
pub struct FileChanges {
    pub written: Vec<String>,
    pub unchanged: Vec<String>,
    /// Files that their session no longer has.
    pub removed: Vec<String>,
    /// Files that someone else wrote or edited, and that were left as they are.
    pub kept: Vec<String>,
}

pub struct ExportFolder {
    path: PathBuf,
    /// The digest of each file as it was written, by its name.
    digests: BTreeMap<String, String>,
    is_list_changed: bool,
    /// The names that this export has written, or would have.
    current: HashSet<String>,
    changes: FileChanges,
}

impl ExportFolder {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            digests: files::read_json(&path.join(LIST), "remove it")?.unwrap_or_default(),
            is_list_changed: false,
            current: HashSet::new(),
            changes: FileChanges::default(),
        })
    }

    /// `is_earlier_export` is given the old bytes and the new, for a file that the list lacks.
    pub fn write(
        &mut self,
        name: &str,
        fill: impl FnOnce(Sink) -> Result<()>,
        is_earlier_export: impl FnOnce(&[u8], &[u8]) -> bool,
    ) -> Result<()> {
        let target = self.path.join(archive::safe_path_parts(name)?.join("/"));
        let shown = target.display().to_string();
        self.current.insert(name.into());
        let staged = StagedFile::write(&self.path, fill)?;
        let digest = files::digest(staged.path())?;
        let existing = digest_if_file(&target)?;
        let is_ours = || match self.digests.get(name) {
            Some(written) => existing.as_ref() == Some(written),
            None => (fs::read(&target).ok().zip(fs::read(staged.path()).ok()))
                .is_some_and(|(old, new)| is_earlier_export(&old, &new)),
        };
        if existing.as_ref() == Some(&digest) {
            self.changes.unchanged.push(shown);
        } else if existing.is_some() && is_ours() {
            staged.replace(&target)?;
            self.changes.written.push(shown);
        } else if staged.publish(&target)? {
            self.changes.written.push(shown);
        } else {
            self.changes.kept.push(shown);
            return Ok(());
        }
        self.is_list_changed |= self.digests.insert(name.into(), digest.clone()) != Some(digest);
        Ok(())
    }

    /// Removes the files below this subfolder that an earlier export wrote and this one has not.
    pub fn remove_stale(&mut self, subfolder: &str) -> Result<()> {
        let prefix = format!("{subfolder}/");
        let below = self.digests.range(prefix.clone()..).map(|(name, _)| name);
        let below = below.take_while(|name| name.starts_with(&prefix));
        let stale: Vec<String> =
            below.filter(|name| !self.current.contains(*name)).cloned().collect();
        for name in stale {
            let path = self.path.join(archive::safe_path_parts(&name)?.join("/"));
            self.is_list_changed = true;
            if digest_if_file(&path)? == self.digests.remove(&name) {
                files::remove(&path)?;
                self.changes.removed.push(path.display().to_string());
                // A masked name may be a folder's. Only empty folders can be removed like this.
                let mut folders = path.ancestors().skip(1).take_while(|above| *above != self.path);
                let _ = folders.try_for_each(fs::remove_dir);
            }
        }
        Ok(())
    }

    pub fn close(self) -> Result<FileChanges> {
        if self.is_list_changed {
            let list = serde_json::to_vec_pretty(&self.digests).unwrap_or_default();
            files::write_private(&self.path.join(LIST), &list)?;
        }
        Ok(self.changes)
    }
}

/// An export writes no links, so a link counts as no file of its own.
fn digest_if_file(path: &Path) -> Result<Option<String>> {
    let is_file = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    is_file.then(|| files::digest(path)).transpose()
}
