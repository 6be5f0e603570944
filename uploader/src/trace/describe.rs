//! Asks git to describe commits, and takes out what may not leave the device.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use jiff::Timestamp;
use rookery_protocol::text::prefix;
use rookery_protocol::trace::{
    ChangedFile, CommitDescription, LineFingerprint, MAX_FILES, MAX_FINGERPRINTS,
};

use super::patch::{FORMAT, MAX_LINES, PatchParser};
use crate::error::Result;
use crate::gate::FolderGate;
use crate::git::{self, Git, PLAIN_PATCH};

/// How much of a patch is read.
const MAX_BYTES: u64 = 64 * 1024 * 1024;
const MAX_REWRITTEN_COPIES: usize = 20;

/// Of a merge, only the lines that neither parent has are shown.
const LOG: &[&str] = &["log", FORMAT, "--patch", "--cc", "--root", "--encoding=UTF-8"];
const FLAGS: &[&str] =
    &["--unified=0", "--inter-hunk-context=0", "--find-renames", "--no-relative"];

pub const UNREAD: &str =
    "a commit is too large, or git could not read it, so not all lines were compared";

#[derive(Default)]
pub struct Described {
    pub commits: Vec<CommitDescription>,
    /// The patches were too long. The last commit is partial, and any after it are missing.
    pub is_cut: bool,
}

/// The commits that `git log` lists for these arguments.
pub fn commits(git: &Git, folder_gate: &mut FolderGate, arguments: &[&str]) -> Result<Described> {
    read(git, folder_gate, &[LOG, FLAGS, PLAIN_PATCH, arguments].concat())
}

/// What the worktree has at this path that is not committed. `old_path` is its name in `HEAD`.
pub fn uncommitted(
    git: &Git,
    folder_gate: &mut FolderGate,
    path: &str,
    old_path: Option<&str>,
) -> Result<CommitDescription> {
    let whole = git.root.join(path);
    let literal = format!(":(literal){path}");
    let old_path = old_path.unwrap_or(path);
    let old_literal = format!(":(literal){old_path}");
    let is_new =
        whole.is_file() && git.bytes(&["cat-file", "-e", &format!("HEAD:{old_path}")]).is_err();
    let arguments = if is_new {
        ["--no-index", "--", "/dev/null", path]
    } else {
        ["HEAD", "--", &literal, &old_literal]
    };
    Ok(read(git, folder_gate, &[&["diff"], FLAGS, PLAIN_PATCH, &arguments].concat())?
        .commits
        .pop()
        .unwrap_or_default())
}

fn read(git: &Git, folder_gate: &mut FolderGate, arguments: &[&str]) -> Result<Described> {
    let mut child = git
        .command(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(git::not_run)?;
    let mut reader = PatchParser::default();
    let mut bytes = 0;
    for line in child
        .stdout
        .take()
        .into_iter()
        .flat_map(|stdout| BufReader::new(stdout.take(MAX_BYTES)).split(b'\n'))
    {
        let line = line.map_err(git::not_run)?;
        bytes += line.len() as u64 + 1;
        reader.take(&String::from_utf8_lossy(&line));
    }
    let status = child.wait().map_err(git::not_run)?;
    // `git diff` fails to say that there is a difference.
    let is_cut = bytes >= MAX_BYTES || !status.success() && arguments.starts_with(LOG);
    let mut commits = reader.commits;
    add_parent_times(git, &mut commits, &reader.parents);
    for commit in &mut commits {
        commit.subject = prefix(&folder_gate.redact(&commit.subject), 256).into();
        commit
            .files
            .retain(|file| !file.path.is_empty() && folder_gate.allows(&git.root.join(&file.path)));
    }
    // The fingerprint of a line that holds a secret would help to guess it, so it is dropped.
    let masked = |line: &&String| folder_gate.redact(line) != **line;
    let has_secret = {
        let all = reader.lines.join("\n");
        folder_gate.redact(&all) != all
    };
    let secret: HashSet<_> = reader
        .lines
        .iter()
        .filter(|_| has_secret)
        .filter(masked)
        .filter_map(|line| LineFingerprint::of(line))
        .collect();
    for commit in &mut commits {
        commit.body.retain(|fingerprint| !secret.contains(fingerprint));
        for file in &mut commit.files {
            file.path = folder_gate.redact(&file.path);
            let old_path =
                file.old_path.take().filter(|old| folder_gate.allows(&git.root.join(old)));
            file.old_path = old_path.map(|old| folder_gate.redact(&old));
            file.replacements
                .retain(|line| !secret.contains(&line.old) && !secret.contains(&line.new));
            [&mut file.added, &mut file.removed].into_iter().for_each(|fingerprints| {
                fingerprints.retain(|fingerprint| !secret.contains(fingerprint))
            });
        }
    }
    Ok(Described { commits, is_cut })
}

/// `parents` maps a commit's id to that of its first parent.
fn add_parent_times(
    git: &Git,
    commits: &mut [CommitDescription],
    parents: &HashMap<String, String>,
) {
    if parents.is_empty() {
        return;
    }
    let ids: Vec<&str> = parents.values().map(String::as_str).collect();
    let listed = git.text(&[&["log", "--no-walk", "--format=%H %at"], &ids[..], &["--"]].concat());
    let listed = listed.unwrap_or_default();
    let times: HashMap<_, _> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
    for commit in commits {
        let seconds =
            commit.id.as_ref().and_then(|id| times.get(&**parents.get(id)?)?.parse().ok());
        commit.parent_time = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    }
}

/// Finds the commits that this clone has had with the same author time and the same patch.
pub fn add_rewritten_copies(
    git: &Git,
    folder_gate: &mut FolderGate,
    commits: &mut [CommitDescription],
    paths: &[&str],
) -> Result<()> {
    let remembered = git
        .text(&["log", "--walk-reflogs", "--all", "--max-count=2000", "--format=%H %at"])
        .unwrap_or_default();
    let own: HashMap<_, _> = commits
        .iter()
        .filter_map(|commit| {
            Some((commit.id.as_deref()?, commit.author_time?.as_second().to_string()))
        })
        .collect();
    let same_time =
        remembered.lines().filter_map(|line| line.split_once(' ')).filter(|(id, time)| {
            !own.contains_key(id) && own.values().any(|own_time| own_time == time)
        });
    let candidates: Vec<&str> = same_time
        .map(|entry| entry.0)
        .collect::<HashSet<_>>()
        .into_iter()
        .take(MAX_REWRITTEN_COPIES)
        .collect();
    if !candidates.is_empty() {
        let patch = |commit: &CommitDescription| {
            commit
                .files
                .iter()
                .map(|file| (file.added.clone(), file.removed.clone()))
                .collect::<Vec<_>>()
        };
        for twin in self::commits(
            git,
            folder_gate,
            &[&["--no-walk"], &candidates[..], &["--"], paths].concat(),
        )?
        .commits
        {
            let same = commits.iter_mut().filter(|commit| {
                !commit.files.is_empty()
                    && commit.author_time == twin.author_time
                    && patch(commit) == patch(&twin)
            });
            same.for_each(|commit| commit.twins.extend(twin.id.clone()));
        }
    }
    Ok(())
}

/// Cuts the largest commits and files down until all fit one request.
pub fn fit(commits: &mut [CommitDescription]) {
    let files: usize = commits.iter().map(|commit| commit.files.len()).sum();
    let max_files = if files <= MAX_FILES { files } else { MAX_FILES / commits.len() };
    for commit in commits.iter_mut() {
        commit.files.sort_by_key(|file| std::cmp::Reverse(file.added.len().min(50)));
        commit.files.truncate(max_files);
    }
    let mut limit = MAX_LINES;
    while commits
        .iter()
        .flat_map(|commit| &commit.files)
        .map(ChangedFile::count_fingerprints)
        .sum::<usize>()
        > MAX_FINGERPRINTS
    {
        limit /= 2;
        for file in commits.iter_mut().flat_map(|commit| &mut commit.files) {
            file.added.truncate(limit);
            file.removed.truncate(limit);
            file.replacements.truncate(limit / 8);
        }
    }
}
