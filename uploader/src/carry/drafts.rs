//! New files appear whole or not at all, and never in the place of another.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::Sink;
use crate::{Result, home, io_problem};

/// A hidden file that no harness or sync takes for a transcript. It goes when this does.
pub struct Draft(PathBuf);

impl Draft {
    pub fn write(folder: &Path, fill: impl FnOnce(Sink) -> Result<()>) -> Result<Self> {
        home::create_folder(folder)?;
        let draft = Self(folder.join(format!(".rookery-{}.part", uuid::Uuid::new_v4().simple())));
        let mut file = create(&draft.0).map_err(io_problem("write in", folder))?;
        fill(&mut |bytes| file.write_all(bytes).map_err(io_problem("write in", folder)))?;
        Ok(draft)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// False when something has that name already.
    pub fn publish(&self, target: &Path) -> Result<bool> {
        target.parent().map(home::create_folder).transpose()?;
        // Renaming would replace. Copying is for another file system, or one without links.
        match fs::hard_link(&self.0, target).or_else(|_| self.copy_to(target)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            done => done.map(|()| true).map_err(io_problem("write", target)),
        }
    }

    fn copy_to(&self, target: &Path) -> io::Result<()> {
        let mut from = File::open(&self.0)?;
        let mut to = create(target)?;
        io::copy(&mut from, &mut to).map(drop).inspect_err(|_| drop(fs::remove_file(target)))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}
