//! The daemon's private socket, over which each side sends one line of JSON.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use rookery_protocol::Code;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, io_problem};
use crate::platform::{self, LocalListener, LocalStream};
use crate::{files, home};

const MAX_LINE_BYTES: u64 = 64 * 1024;

fn path() -> Result<PathBuf> {
    Ok(platform::usable_socket_path(home::state_folder()?.join("daemon.sock")))
}

pub fn connect() -> Option<LocalStream> {
    LocalStream::connect(&path().ok().filter(|path| platform::is_in_private_folder(path))?).ok()
}

pub fn exists() -> bool {
    path().is_ok_and(|path| path.exists())
}

pub fn write_line(stream: &mut LocalStream, message: &impl Serialize) -> Option<()> {
    stream.write_all(format!("{}\n", serde_json::to_string(message).ok()?).as_bytes()).ok()
}

pub fn read_line<T: DeserializeOwned>(stream: &mut LocalStream, timeout: Duration) -> Option<T> {
    // Some systems refuse this once the other side has written its line and gone.
    let _ = stream.set_read_timeout(timeout);
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE_BYTES)).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Only for the holder of the daemon's lock, since it replaces the socket that is there.
pub fn listen() -> Result<LocalListener> {
    let path = path()?;
    path.parent().map(files::create_folder).transpose()?;
    if !platform::is_in_private_folder(&path) {
        let detail = format!("others can write to the folder of {}", path.display());
        return Err(Code::BadConfiguration.because(detail, "make it yours alone with `chmod 700`"));
    }
    remove();
    LocalListener::bind(&path).map_err(io_problem("listen on", &path))
}

pub fn remove() {
    let _ = path().map(std::fs::remove_file);
}
