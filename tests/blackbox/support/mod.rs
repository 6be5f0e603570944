//! A server, its devices and their transcripts, all in scratch folders.

mod device;
mod git;
mod process;
pub mod s3;
mod server;
mod transcripts;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use device::{Device, age};
pub use process::{Ran, Running, binary, command, run};
pub use server::{PASSWORD, Reply, Server, free_port, psql};
pub use transcripts::{Claude, Codex, noise};

/// A server with the organization `acme`, and its admin Ana's laptop.
pub fn team() -> (Server, Device) {
    let server = Server::start();
    let laptop = server.org("acme");
    (server, laptop)
}

/// For a test that looks into the archive's folder, or counts on one server doing all the work.
pub fn lone_team() -> (Server, Device) {
    let mut server = Server::stopped().alone();
    server.up(&[]);
    let laptop = server.org("acme");
    (server, laptop)
}

/// With Ana logged in, and the member Bo's desktop.
pub fn team_of_two() -> (Server, Device, Device) {
    let (server, ana) = team();
    let bo = server.member("acme", "bo@acme.test", "desktop");
    (server, ana.logged_in(), bo)
}

pub fn setting(name: &str) -> PathBuf {
    std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set; use tests/run")).into()
}

pub fn checkout() -> PathBuf {
    PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().into()
}

/// Waits for something that happens in the background. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !has_happened() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// One field of each item of a JSON list, as text.
#[track_caller]
pub fn column(items: &serde_json::Value, field: &str) -> Vec<String> {
    let text =
        |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    items.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}
