//! Parses git's patches into descriptions of commits.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use jiff::Timestamp;
use rookery_protocol::text::prefix;
use rookery_protocol::trace::{
    ChangedFile, CommitDescription, LineFingerprint, MAX_FILES, MAX_FINGERPRINTS,
};

use crate::error::Result;
use crate::gate::FolderGate;
use crate::git::{self, Git, PLAIN_PATCH};

/// A commit starts with \x01, and its message ends with \x02.
const FORMAT: &str = "--format=%x01%H %at %ct %s%n%b%n%x02";
/// Limits on how much of a patch is read, and on how many of one file's lines are kept.
const MAX_BYTES: u64 = 64 * 1024 * 1024;
const MAX_LINES: usize = 1_000;
const MAX_BODY_LINES: usize = 200;
const MAX_REWRITTEN_COPIES: usize = 20;

/// The commits that `git log` lists for these arguments.
pub fn commits(
    git: &Git,
    folder_gate: &mut FolderGate,
    arguments: &[&str],
) -> Result<Vec<CommitDescription>> {
    read(
        git,
        folder_gate,
        &[&["log", FORMAT, "--patch", "--root", "--encoding=UTF-8"], FLAGS, PLAIN_PATCH, arguments]
            .concat(),
    )
}

const FLAGS: &[&str] = &["--unified=0", "--find-renames", "--no-relative"];

/// What the worktree has at this path that is not committed.
pub fn uncommitted(
    git: &Git,
    folder_gate: &mut FolderGate,
    path: &str,
) -> Result<CommitDescription> {
    let whole = git.root.join(path);
    let literal = format!(":(literal){path}");
    let is_new =
        whole.is_file() && git.bytes(&["cat-file", "-e", &format!("HEAD:{path}")]).is_err();
    let arguments = if is_new {
        ["--no-index", "--", "/dev/null", path]
    } else {
        ["HEAD", "--", &literal, &literal]
    };
    Ok(read(git, folder_gate, &[&["diff"], FLAGS, PLAIN_PATCH, &arguments].concat())?
        .pop()
        .unwrap_or_default())
}

fn read(
    git: &Git,
    folder_gate: &mut FolderGate,
    arguments: &[&str],
) -> Result<Vec<CommitDescription>> {
    let mut child = git
        .command(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(git::not_run)?;
    let mut reader = PatchParser::default();
    for line in child
        .stdout
        .take()
        .into_iter()
        .flat_map(|stdout| BufReader::new(stdout.take(MAX_BYTES)).split(b'\n'))
    {
        reader.take(&String::from_utf8_lossy(&line.map_err(git::not_run)?));
    }
    child.wait().map_err(git::not_run)?;
    let mut commits = reader.commits;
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
            [&mut file.added, &mut file.removed].into_iter().for_each(|fingerprints| {
                fingerprints.retain(|fingerprint| !secret.contains(fingerprint))
            });
        }
    }
    Ok(commits)
}

#[derive(Default)]
struct PatchParser {
    commits: Vec<CommitDescription>,
    /// Every line that has a fingerprint.
    lines: Vec<String>,
    is_in_message: bool,
    is_in_hunk: bool,
}

impl PatchParser {
    fn take(&mut self, line: &str) {
        if let Some(head) = line.strip_prefix('\x01').filter(|_| !self.is_in_message) {
            let mut fields = head.splitn(4, ' ');
            let id = fields.next().map(Into::into);
            let mut time = || Timestamp::from_second(fields.next()?.parse().ok()?).ok();
            let author_time = time();
            let commit_time = time();
            let subject = fields.next().unwrap_or_default().into();
            self.commits.push(CommitDescription {
                id,
                author_time,
                commit_time,
                subject,
                ..CommitDescription::default()
            });
            self.is_in_message = true;
            self.is_in_hunk = false;
            return;
        }
        if self.commits.is_empty() {
            self.commits.push(CommitDescription::default());
        }
        let Some(commit) = self.commits.last_mut() else { return };
        let (fingerprints, limit, text) = match (line.split_at_checked(1), commit.files.last_mut())
        {
            _ if self.is_in_message => {
                self.is_in_message = line != "\x02";
                (&mut commit.body, MAX_BODY_LINES, line.trim_start_matches(['*', '-', ' ', '\x02']))
            }
            (Some(("+", text)), Some(file)) if self.is_in_hunk => {
                (&mut file.added, MAX_LINES, text)
            }
            (Some(("-", text)), Some(file)) if self.is_in_hunk => {
                (&mut file.removed, MAX_LINES, text)
            }
            (_, file) => {
                let named = line.strip_prefix("--- a/").or_else(|| line.strip_prefix("+++ b/"));
                match (named, file) {
                    (Some(path), Some(file)) => file.path = path.trim_end_matches('\t').into(),
                    _ if line.starts_with("diff --git ") => {
                        commit.files.push(ChangedFile::default())
                    }
                    _ => {}
                }
                return self.is_in_hunk =
                    line.starts_with("@@") || self.is_in_hunk && line.starts_with('\\');
            }
        };
        if let Some(fingerprint) = LineFingerprint::of(text).filter(|_| fingerprints.len() < limit)
        {
            fingerprints.push(fingerprint);
            self.lines.push(text.into());
        }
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
        )? {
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
    let max_files = MAX_FILES / commits.len().max(1);
    for commit in commits.iter_mut() {
        commit.files.sort_by_key(|file| std::cmp::Reverse(file.added.len().min(50)));
        commit.files.truncate(max_files);
    }
    let mut limit = MAX_LINES;
    while commits
        .iter()
        .flat_map(|commit| &commit.files)
        .map(|file| file.added.len() + file.removed.len())
        .sum::<usize>()
        > MAX_FINGERPRINTS
    {
        limit /= 2;
        for file in commits.iter_mut().flat_map(|commit| &mut commit.files) {
            file.added.truncate(limit);
            file.removed.truncate(limit);
        }
    }
}
