//! Where Rookery keeps its own files, and how it writes them.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rookery_protocol::Code;
use serde::de::DeserializeOwned;

use crate::probe::scratch;
use crate::{Result, io_problem};

/// A folder named by an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    let value = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    // Settings files, unlike shells, leave a tilde as it is.
    match value.strip_prefix("~") {
        Ok(rest) if name != "HOME" => Some(variable("HOME")?.join(rest)),
        _ => Some(value),
    }
}

pub fn user_home() -> Result<PathBuf> {
    variable("HOME").ok_or_else(|| {
        Code::BadConfiguration.because("HOME is not set", "set it to your home folder")
    })
}

fn own_folder(xdg_variable: &str, default: &str) -> Result<PathBuf> {
    if let Some(folder) = scratch::current().or_else(|| variable("ROOKERY_HOME")) {
        return Ok(folder);
    }
    let base = variable(xdg_variable).filter(|base| base.is_absolute());
    Ok(base.map_or_else(|| user_home().map(|home| home.join(default)), Ok)?.join("rookery"))
}

pub fn config_folder() -> Result<PathBuf> {
    own_folder("XDG_CONFIG_HOME", ".config")
}

pub fn state_folder() -> Result<PathBuf> {
    own_folder("XDG_STATE_HOME", ".local/state")
}

pub fn data_folder() -> Result<PathBuf> {
    own_folder("XDG_DATA_HOME", ".local/share")
}

pub fn create_folder(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(io_problem("make", folder))
}

/// Replaces a file whole or not at all. Only its owner can read it.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes, File::sync_all)
}

/// The same for a hook, which has no time to wait for the disk. A power cut may lose the file.
pub fn write_unsynced(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes, |_| Ok(()))
}

fn replace(path: &Path, bytes: &[u8], settle: fn(&File) -> std::io::Result<()>) -> Result<()> {
    path.parent().map(create_folder).transpose()?;
    let draft = path.with_extension(format!("{}.new", uuid::Uuid::new_v4().simple()));
    let written =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft).and_then(
            |mut file| {
                file.write_all(bytes)?;
                settle(&file)?;
                fs::rename(&draft, path)
            },
        );
    written.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(io_problem("write", path))
}

/// `None` when the file does not exist. `remedy` is the hint for one that cannot be understood.
pub fn read_json<T: DeserializeOwned>(path: &Path, remedy: &str) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(io_problem("read", path))?,
    };
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let broken = |error| {
        Code::BadConfiguration.because(format!("{} is broken: {error}", path.display()), remedy)
    };
    serde_json::from_slice(json).map(Some).map_err(broken)
}

/// A settings file, however an editor saved it. One that does not exist is empty.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = match fs::read(path) {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                && !path.is_symlink() =>
        {
            Vec::new()
        }
        read => read.map_err(io_problem("read", path))?,
    };
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().map(|it| unit(*it)).collect::<Vec<_>>()).ok()
    };
    let text = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    let broken = || {
        Code::BadConfiguration.because(
            format!("{} is broken: it is not in UTF-8", path.display()),
            "save it as UTF-8",
        )
    };
    Ok(text
        .ok_or_else(broken)?
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(io_problem("remove", path)),
    }
}
