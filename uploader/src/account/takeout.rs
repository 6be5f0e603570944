//! Downloads all of a person's sessions as one tar file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use rookery_protocol::Code;

use crate::enrollment::Enrollment;
use crate::error::{Result, io_problem};
use crate::http::{Client, segment};
use crate::{files, platform};

/// Writes all of this user's sessions. Returns false if the file had them already.
pub fn take_out(path: &Path) -> Result<bool> {
    let enrollment = Enrollment::load()?;
    download_sessions(&enrollment.client()?, &enrollment.device.email, path)
}

/// Writes whatever the client may read of someone's sessions. Returns false if the file had them
/// already. An earlier takeout is replaced, unless it has a session that the new one lacks.
pub fn download_sessions(client: &Client, email: &str, path: &Path) -> Result<bool> {
    let response = client.get_response(&format!("/v1/users/{}/export", segment(email)))?;
    let absolute = std::path::absolute(path).map_err(io_problem("create", path))?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let staged = tempfile::Builder::new().make_in(folder, platform::create_private_file);
    let mut staged = staged.map_err(io_problem("create", path))?;
    io::copy(&mut response.into_reader(), staged.as_file_mut())
        .map_err(io_problem("download", path))?;
    if path.symlink_metadata().is_ok() {
        if files::digest(path)? == files::digest(staged.path())? {
            return Ok(false);
        }
        let new = sessions(staged.path()).map_err(io_problem("download", path))?;
        if path.is_symlink() || !sessions(path).is_ok_and(|old| old.is_subset(&new)) {
            let detail =
                format!("{} exists, and holds something that the server does not", path.display());
            return Err(Code::Conflict.because(detail, "name another file, or remove this one"));
        }
    }
    staged.persist(path).map(|_| true).map_err(io_problem("write", path))
}

/// The `AGENT/SESSION` of each entry of a tar file.
fn sessions(path: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut archive = tar::Archive::new(BufReader::new(File::open(path)?));
    let entries = archive.entries_with_seek()?;
    entries.map(|entry| Ok(entry?.path()?.components().skip(1).take(2).collect())).collect()
}
