//! Finding PostgreSQL's programs, and running them as a user that they accept.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rookery_common::error::{Error, Result};
use rookery_common::folders;
use rookery_protocol::Code;
use tokio::process::Command;

const MIN_MAJOR_VERSION: u32 = 15;

/// Where packages install the programs outside the PATH: a folder, and the prefix of its entries.
const PACKAGE_FOLDERS: &[(&str, &str)] = &[
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
];

pub struct Programs {
    folder: PathBuf,
    /// PostgreSQL refuses to run as root.
    run_as: Option<(u32, u32)>,
}

/// A path by which PostgreSQL's programs can open a folder.
pub struct AccessibleFolder {
    pub path: PathBuf,
    _inherited: Option<File>,
}

impl Programs {
    /// Finds the programs of the cluster's major version, or the newest ones for a new cluster.
    pub fn find(cluster: &Path) -> Result<Self> {
        let wanted = fs::read_to_string(cluster.join("PG_VERSION")).ok();
        let wanted = wanted.and_then(|version| version.trim().parse::<u32>().ok());
        let installed =
            candidates().into_iter().filter_map(|folder| Some((major(&folder)?, folder)));
        let installed = installed.filter(|(major, _)| {
            wanted.map_or(*major >= MIN_MAJOR_VERSION, |wanted| wanted == *major)
        });
        let Some((_, folder)) = installed.max_by_key(|(major, _)| *major) else {
            let version =
                wanted.map_or(format!("{MIN_MAJOR_VERSION} or later"), |major| major.to_string());
            return Err(Code::BadConfiguration
                .because(
                    format!("the programs of PostgreSQL {version} were not found"),
                    "install them, name their folder in ROOKERY_PG_BIN, or set DATABASE_URL",
                )
                .into());
        };
        let run_as = rustix::process::geteuid().is_root().then(|| account(cluster)).transpose()?;
        Ok(Self { folder, run_as })
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.folder.join(program));
        command.env_clear().env("LC_ALL", "C").env("PATH", "/usr/bin:/bin");
        // In a group of its own, Ctrl-C reaches it only through the server's orderly stop.
        command.current_dir("/").stdin(Stdio::null()).process_group(0);
        if let Some((user, group)) = self.run_as {
            command.uid(user).gid(group);
        }
        command
    }

    /// Makes a folder that only the programs' user can enter.
    pub fn private_folder(&self, path: &Path) -> Result<()> {
        folders::create_private_folder(path)?;
        let (user, group) = self.run_as.unzip();
        chown(path, user, group).map_err(Error::io(format!("giving away {}", path.display())))
    }

    /// Root's own folders are closed to other users, but Linux lets a child in through an open
    /// descriptor, which grants nothing above it.
    pub fn make_accessible(&self, folder: &Path) -> Result<AccessibleFolder> {
        let is_open =
            |parent: &Path| parent.metadata().is_ok_and(|metadata| metadata.mode() & 0o001 != 0);
        if self.run_as.is_none() || folder.ancestors().skip(1).all(is_open) {
            return Ok(AccessibleFolder { path: folder.into(), _inherited: None });
        }
        if !Path::new("/proc/self/fd").is_dir() {
            return Err(Code::BadConfiguration
                .because(
                    format!(
                        "PostgreSQL cannot run as root, and no one else can reach {}",
                        folder.display()
                    ),
                    "run as an ordinary user, or use a folder such as `--data /var/lib/rookery`",
                )
                .into());
        }
        let opened = File::open(folder).and_then(|opened| {
            rustix::io::fcntl_setfd(&opened, rustix::io::FdFlags::empty())?;
            Ok(opened)
        });
        let opened = opened.map_err(Error::io(format!("opening {}", folder.display())))?;
        let path = format!("/proc/self/fd/{}", opened.as_raw_fd()).into();
        Ok(AccessibleFolder { path, _inherited: Some(opened) })
    }
}

fn candidates() -> Vec<PathBuf> {
    if let Some(folder) = std::env::var_os("ROOKERY_PG_BIN").filter(|folder| !folder.is_empty()) {
        return vec![folder.into()];
    }
    let packaged = PACKAGE_FOLDERS.iter().flat_map(|(parent, prefix)| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let named =
            entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix));
        named.map(|entry| entry.path().join("bin"))
    });
    let path = std::env::var_os("PATH").unwrap_or_default();
    packaged
        .chain(std::env::split_paths(&path))
        .filter(|folder| folder.join("initdb").is_file())
        .collect()
}

/// Reads the major version from output such as `postgres (PostgreSQL) 15.18 (Debian ...)`.
fn major(folder: &Path) -> Option<u32> {
    let output = std::process::Command::new(folder.join("postgres")).arg("-V").output().ok()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    printed.split_whitespace().nth(2)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Returns the user and group to run as: the cluster's owner, or for a new cluster `postgres` or
/// `nobody`.
fn account(cluster: &Path) -> Result<(u32, u32)> {
    if let Some(owner) = cluster.metadata().ok().filter(|owner| owner.uid() != 0) {
        return Ok((owner.uid(), owner.gid()));
    }
    let id = |flag, name| {
        let mut command = std::process::Command::new("/usr/bin/id");
        let output = command.args([flag, name]).output().ok()?;
        String::from_utf8_lossy(&output.stdout).trim().parse().ok()
    };
    let found =
        ["postgres", "nobody"].into_iter().find_map(|name| id("-u", name).zip(id("-g", name)));
    found.ok_or_else(|| {
        let detail =
            "PostgreSQL cannot run as root, and there is no `postgres` or `nobody` account";
        Code::BadConfiguration.because(detail, "run the server as an ordinary user").into()
    })
}
