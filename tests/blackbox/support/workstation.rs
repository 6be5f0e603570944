//! A device whose PATH has only the programs that a test puts there.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde_json::Value;

use super::{Device, binary, command, run};

/// Awkward for shells, JSON, TOML, systemd and XML alike.
pub const OWN_FOLDER: &str = "Ana's \"own\" <100%> & co";

pub struct Workstation {
    pub device: Device,
}

impl Workstation {
    pub fn new(device: Device) -> Self {
        for folder in ["bin", "tmp", "shop/.git/objects", "shop/.git/refs", ".config/rookery"] {
            fs::create_dir_all(device.path(folder)).unwrap();
        }
        device.write("shop/.git/HEAD", "ref: refs/heads/main\n");
        fs::rename(device.path(".config/rookery"), device.path(OWN_FOLDER)).unwrap();
        symlink(binary("rookery"), device.path("bin/rookery")).unwrap();
        let station = Self { device };
        // Never the machine's own service manager.
        station.stand_in("systemctl", "exit 1");
        station.stand_in("launchctl", "exit 1");
        station
    }

    /// A shell script that also notes each call in `NAME.calls`.
    pub fn stand_in(&self, name: &str, script: &str) {
        let file = format!("bin/{name}");
        // Otherwise this could write through a link to a real program.
        let _ = fs::remove_file(self.device.path(&file));
        self.device
            .write(&file, format!("#!/bin/sh\necho \"$*\" >>\"$HOME/{name}.calls\"\n{script}\n"));
        fs::set_permissions(self.device.path(file), Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.device.path(relative)).unwrap()
    }

    pub fn launcher(&self) -> PathBuf {
        self.device.path(OWN_FOLDER).join("setup/rookery-launcher")
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = command(self.device.path("bin").join(program), &self.device.path("."));
        command
            .args(arguments)
            .env("HOME", self.device.path("").components().as_path())
            .env("PATH", self.device.path("bin"))
            .env("TMPDIR", self.device.path("tmp"))
            .env("ROOKERY_HOME", self.device.path(OWN_FOLDER))
            .current_dir(self.device.path("shop"));
        command
    }

    #[track_caller]
    pub fn setup(&self, flags: &[&str], status: i32) -> Findings {
        Findings::of(self.command("rookery", &["setup", "--json"]).args(flags), status)
    }

    /// Every file and folder, with the time of its last change.
    pub fn files(&self) -> BTreeMap<PathBuf, SystemTime> {
        fn walk(folder: &Path, found: &mut BTreeMap<PathBuf, SystemTime>) {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                found.insert(entry.path(), entry.metadata().unwrap().modified().unwrap());
                if entry.file_type().unwrap().is_dir() {
                    walk(&entry.path(), found);
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(&self.device.path(""), &mut found);
        found.retain(|path, _| path.extension().is_none_or(|extension| extension != "calls"));
        found
    }
}

pub struct Findings(Value);

impl Findings {
    #[track_caller]
    pub fn of(command: &mut Command, status: i32) -> Self {
        Self(serde_json::from_slice(&run(command, "").exits(status).stdout).unwrap())
    }

    /// Asserts a finding whose detail or fix has these words.
    #[track_caller]
    pub fn has(&self, name: &str, health: &str, words: &str) -> &Self {
        let matches = |check: &Value| {
            let says = |field| check[field].as_str().is_some_and(|text: &str| text.contains(words));
            check["name"] == name && check["health"] == health && (says("detail") || says("fix"))
        };
        let checks = self.0["checks"].as_array().unwrap();
        assert!(checks.iter().any(matches), "no {health} for {name} with {words:?}: {:#}", self.0);
        self
    }
}
