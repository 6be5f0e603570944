//! Brings the folder of an organization's export up to date, writing only the files that changed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rookery_common::error::{Error, Result};
use rookery_common::folders::create_private_folder;
use rookery_common::ids::OrgId;
use rookery_protocol::Code;
use serde::{Deserialize, Serialize};

/// The file that tells an export's own files from everyone else's.
const LIST: &str = ".rookery-org-export";
const STAGED: &str = ".rookery-org-export.part";

#[derive(Serialize, Deserialize)]
struct List {
    org: String,
    /// The digest of each file as it was written, by its name.
    files: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct FileCounts {
    pub written: u64,
    pub unchanged: u64,
    pub removed: u64,
}

pub struct ExportFolder {
    path: PathBuf,
    list: List,
    /// The listed files that this export has not come to.
    stale: BTreeMap<String, String>,
    /// Files that someone else wrote or edited.
    kept: Vec<String>,
    counts: FileCounts,
}

impl ExportFolder {
    /// The folder must be new, empty, or an earlier export of this organization.
    pub fn open(path: &Path, org: OrgId) -> Result<Self> {
        let org = org.0.to_string();
        let is_empty = !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
        let saved = || serde_json::from_slice(&fs::read(path.join(LIST)).ok()?).ok();
        let list = match is_empty {
            true => Some(List { org: org.clone(), files: BTreeMap::new() }),
            false => saved().or_else(|| list_of_first_release(path)),
        };
        let list = list.filter(|list| list.org == org).ok_or_else(|| {
            let detail =
                format!("{} is not empty, and is no export of this organization", path.display());
            Code::Conflict.because(detail, "give a new folder")
        })?;
        create_private_folder(&path.join("records"))?;
        create_private_folder(&path.join("transcripts"))?;
        let stale = list.files.clone();
        let folder = Self {
            path: path.into(),
            list,
            stale,
            kept: Vec::new(),
            counts: FileCounts::default(),
        };
        if !path.join(LIST).exists() {
            folder.save_list()?;
        }
        Ok(folder)
    }

    /// Starts the next file.
    pub fn stage(&self) -> Result<StagedFile> {
        StagedFile::create(self.path.join(STAGED))
    }

    /// Gives the file its name, unless the file of that name is the same or is someone else's.
    pub fn publish(&mut self, staged: StagedFile, name: String) -> Result<()> {
        let staged = staged.finish()?;
        let target = self.path.join(&name);
        let context = format!("writing {}", target.display());
        let new = digest(&staged);
        let old = digest(&target);
        let listed = self.stale.remove(&name);
        if old != new && old != listed && target.symlink_metadata().is_ok() {
            self.kept.push(name);
            return fs::remove_file(staged).map_err(Error::io(context));
        }
        if old == new {
            self.counts.unchanged += 1;
            fs::remove_file(staged).map_err(Error::io(context))?;
        } else {
            self.counts.written += 1;
            fs::rename(staged, target).map_err(Error::io(context))?;
        }
        if new != listed {
            self.list.files.extend(new.map(|new| (name, new)));
            self.save_list()?;
        }
        Ok(())
    }

    /// Removes the files that the organization no longer gives, such as those of an erased person.
    pub fn close(mut self) -> Result<FileCounts> {
        for (name, listed) in std::mem::take(&mut self.stale) {
            let path = self.path.join(&name);
            if !name.contains("../")
                && path.starts_with(&self.path)
                && digest(&path) == Some(listed)
            {
                fs::remove_file(&path)
                    .map_err(Error::io(format!("removing {}", path.display())))?;
                self.counts.removed += 1;
            }
            self.list.files.remove(&name);
            self.save_list()?;
        }
        if self.kept.is_empty() {
            return Ok(self.counts);
        }
        let detail = format!(
            "these files in {} are not as an export wrote them, and were left alone: {}",
            self.path.display(),
            self.kept.join(", ")
        );
        Err(Code::Conflict.because(detail, "remove them, and export again").into())
    }

    fn save_list(&self) -> Result<()> {
        let mut staged = self.stage()?;
        staged.write(&serde_json::to_vec_pretty(&self.list).map_err(Error::internal)?)?;
        let context = format!("writing in {}", self.path.display());
        fs::rename(staged.finish()?, self.path.join(LIST)).map_err(Error::io(context))
    }
}

/// The first release kept no list. Its records name their organization, and an export writes the
/// same tables and people again, so only those files are taken for its own.
fn list_of_first_release(folder: &Path) -> Option<List> {
    let users = BufReader::new(File::open(folder.join("records/users.jsonl")).ok()?);
    let users: Vec<serde_json::Value> =
        users.lines().map(|line| serde_json::from_str(&line.ok()?).ok()).collect::<Option<_>>()?;
    let emails = users.iter().filter_map(|user| user["email"].as_str());
    let names = super::export::record_files().chain(emails.map(super::export::transcripts_file));
    let files = names.filter_map(|name| digest(&folder.join(&name)).map(|digest| (name, digest)));
    Some(List { org: users.first()?["org_id"].as_str()?.into(), files: files.collect() })
}

/// `None` for anything but a regular file that can be read.
fn digest(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
    Some(blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize().to_string())
}

/// A file that is being written, whose errors name its path.
pub struct StagedFile {
    path: PathBuf,
    writer: BufWriter<File>,
    context: String,
}

impl StagedFile {
    fn create(path: PathBuf) -> Result<Self> {
        let context = format!("writing {}", path.display());
        // An export that was interrupted has left one behind.
        let _ = fs::remove_file(&path);
        let mut options = File::options();
        let file = options.write(true).create_new(true).mode(0o600).open(&path);
        Ok(Self { writer: BufWriter::new(file.map_err(Error::io(&context))?), path, context })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(Error::io(&self.context))
    }

    fn finish(mut self) -> Result<PathBuf> {
        let synced = self.writer.flush().and_then(|()| self.writer.get_ref().sync_all());
        synced.map(|()| self.path).map_err(Error::io(self.context))
    }
}
