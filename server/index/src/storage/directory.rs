//! Opens and creates an index's folder.
//!
//! Each new index gets a folder of its own, so a writer left over from a wiped index cannot touch
//! the one that replaced it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    AntiCallToken, Directory, DirectoryLock, FileHandle, Lock, MmapDirectory, TerminatingWrite,
    WatchCallback, WatchHandle, WritePtr,
};
use tantivy::index::{SegmentComponent, SegmentMeta};

use super::schema::{self, FIELDS, VERSION};
use crate::error::{IndexError, Result};

const FOLDER_PREFIX: &str = "layout-";

/// Opens the index under `root`, if there is one of this layout and every checksum holds.
pub fn open(root: &Path) -> Result<(tantivy::Index, PathBuf)> {
    let prefix = format!("{FOLDER_PREFIX}{VERSION}-");
    let newest = folders(root, &prefix)?.into_iter().max();
    let folder = newest.ok_or_else(|| IndexError::damaged("no index has this layout"))?;
    let index = tantivy::Index::open(UnsyncedDirectory::open(folder.clone())?)?;
    if index.schema() != FIELDS.schema {
        return Err(IndexError::damaged("it has another schema"));
    }
    if let Some(file) = index.validate_checksum()?.iter().next() {
        return Err(IndexError::damaged(format!("{} fails its checksum", file.display())));
    }
    Ok((index, folder))
}

/// Replaces whatever index is under `root` by an empty one.
pub fn create(root: &Path) -> Result<(tantivy::Index, PathBuf)> {
    let folder = replace_folder(root)?;
    let files = UnsyncedDirectory::open(folder.clone())?;
    Ok((tantivy::Index::create(files, FIELDS.schema.clone(), schema::settings())?, folder))
}

/// Removes whatever index is under `root`, and returns an empty folder for a new one.
pub fn replace_folder(root: &Path) -> Result<PathBuf> {
    fs::create_dir_all(root)?;
    for old in folders(root, FOLDER_PREFIX)? {
        // Renamed first, so that a writer that is still running cannot refill it.
        let discarded = root.join(format!("{FOLDER_PREFIX}wiped-{}", unique_suffix()));
        fs::rename(old, &discarded)?;
        fs::remove_dir_all(discarded)?;
    }
    let folder = root.join(format!("{FOLDER_PREFIX}{VERSION}-{}", unique_suffix()));
    fs::create_dir(&folder)?;
    Ok(folder)
}

/// The names of a segment's files.
pub fn segment_files(segment: &SegmentMeta) -> impl Iterator<Item = String> {
    use SegmentComponent::*;
    let parts = [Postings, Positions, FastFields, FieldNorms, Terms, Store];
    let parts = parts.into_iter().chain(segment.has_deletes().then_some(Delete));
    parts.map(|part| segment.relative_path(part).to_string_lossy().into_owned())
}

fn unique_suffix() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()
}

fn folders(root: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(prefix) {
            folders.push(entry.path());
        }
    }
    Ok(folders)
}

/// Writes without waiting for the disk, which a commit would otherwise do over a dozen times.
/// What a power cut tears fails its checksum in [`open`], and is rebuilt.
#[derive(Clone, Debug)]
struct UnsyncedDirectory {
    folder: PathBuf,
    mapped: MmapDirectory,
}

impl UnsyncedDirectory {
    fn open(folder: PathBuf) -> tantivy::Result<Self> {
        Ok(Self { mapped: MmapDirectory::open(&folder)?, folder })
    }
}

impl Directory for UnsyncedDirectory {
    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        let file = File::create_new(self.folder.join(path))
            .map_err(|error| OpenWriteError::wrap_io_error(error, path.to_owned()))?;
        Ok(BufWriter::new(Box::new(UnsyncedFile(file))))
    }

    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        let path = self.folder.join(path);
        let temporary = path.with_added_extension("new");
        fs::write(&temporary, data)?;
        fs::rename(temporary, path)
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        self.mapped.get_file_handle(path)
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.mapped.delete(path)
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        self.mapped.exists(path)
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        self.mapped.atomic_read(path)
    }

    fn acquire_lock(&self, lock: &Lock) -> Result<DirectoryLock, LockError> {
        self.mapped.acquire_lock(lock)
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

struct UnsyncedFile(File);

impl Write for UnsyncedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for UnsyncedFile {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        Ok(())
    }
}
