//! Reads the code that a lesson names, and tells whether it has changed.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use rookery_protocol::recall::lessons::{CitedCode, LessonFile, LessonIds, MAX_CITED_LINES};
use rookery_protocol::recall::{MAIN_BRANCHES, path_in_repo};
use rookery_protocol::trace::LineFingerprint;
use rookery_protocol::{Code, text};

use crate::error::Result;
use crate::files;
use crate::gate::FolderGate;
use crate::git::Git;
use crate::http::Client;

const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;
/// How far this device's clock may be behind the server's.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// The redacted text of an ordinary file that is not too large.
pub fn read(path: &Path, redact: impl Fn(&str) -> String) -> Option<String> {
    let is_plain = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
    let bytes = is_plain.then(|| std::fs::read(path).ok())??;
    Some(redact(&files::lossy_text(&bytes)))
}

/// Describes `FILE` or `FILE:12-30`. Outside a clone there is only its name.
pub fn describe(folder_gate: &mut FolderGate, directory: &Path, given: &str) -> Result<LessonFile> {
    let range = given.rsplit_once(':').filter(|_| !directory.join(given).exists());
    let range = range.and_then(|(name, lines)| {
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        Some((name, first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))
    });
    let name = range.map_or(given, |(name, ..)| name);
    let file = directory.join(name);
    folder_gate.require(&file)?;
    let refusal = |fault: &str, hint: &str| {
        Code::BadRequest.because(format!("`{}` {fault}", text::one_line(given, 120)), hint)
    };
    let git = Git::around(directory);
    let path = match &git {
        Some(git) => git.relative(&file),
        None => path_in_repo(&directory.to_string_lossy(), &file.to_string_lossy()),
    };
    let outside = || refusal("is outside this worktree", "run this in the file's own clone");
    let path = folder_gate.redact(&path.ok_or_else(outside)?);
    let Some(content) = read(&file, |text| folder_gate.redact(text)) else {
        let missing = || refusal("is no file of up to 4 MiB", "give FILE or FILE:12-30");
        return git
            .is_none()
            .then(|| LessonFile { path, ..LessonFile::default() })
            .ok_or_else(missing);
    };
    let Some((_, first, last)) = range else { return Ok(LessonFile::whole(path, &content)) };
    let cited = content.lines().take(last).skip(first.saturating_sub(1));
    let lines: Vec<_> = cited.filter_map(LineFingerprint::of).collect();
    if !(1..=MAX_CITED_LINES).contains(&lines.len()) {
        let hint = format!("name 1 to {MAX_CITED_LINES} of the file's lines that are not blank");
        return Err(refusal("names no code, or too much", &hint));
    }
    Ok(LessonFile { path, lines, digest: None })
}

/// Whether the worktree at `root` has changed the cited code. A file that has been the same since
/// before the lesson is only an older version, and says nothing.
pub fn has_changed(root: &Path, cited: &CitedCode, redact: impl Fn(&str) -> String) -> bool {
    let since = UNIX_EPOCH + confirmed_at(cited);
    let is_newer = |path: &Path| {
        path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > since)
    };
    cited.files.iter().filter(|file| file.was_read()).any(|file| {
        let Some(path) = path_in_repo("", &format!("/{}", file.path)).map(|path| root.join(path))
        else {
            return false;
        };
        match read(&path, &redact) {
            Some(content) => is_newer(&path) && !file.is_unchanged_in(&content),
            None => path.ancestors().skip(1).find(|folder| folder.exists()).is_some_and(is_newer),
        }
    })
}

/// Tells the server which of these lessons' code has changed on the main branch too. A change in
/// one worktree may be an experiment, and must not take a lesson from everyone.
pub fn report_stale(
    client: &Client,
    root: &Path,
    changed: &[CitedCode],
    redact: impl Fn(&str) -> String,
) -> Result<()> {
    let Some(git) = Git::around(root).filter(|_| !changed.is_empty()) else { return Ok(()) };
    let Some(main) = main_branch(&git) else { return Ok(()) };
    let is_stale = |cited: &&CitedCode| {
        cited.files.iter().filter(|file| file.was_read()).any(|file| {
            let path = format!(":(literal){}", file.path);
            let time = git.text(&["log", "-1", "--format=%ct", &main, "--", &path]);
            let time = time.ok().and_then(|time| time.trim().parse::<u64>().ok());
            let content = || git.text(&["cat-file", "blob", &format!("{main}:{}", file.path)]);
            time.is_some_and(|time| time > confirmed_at(cited).as_secs())
                && !content().is_ok_and(|content| file.is_unchanged_in(&redact(&content)))
        })
    };
    let ids: Vec<_> = changed.iter().filter(is_stale).map(|cited| cited.lesson.clone()).collect();
    if !ids.is_empty() {
        client.post::<LessonIds>("/v1/lessons/stale", &LessonIds { ids })?;
    }
    Ok(())
}

/// The remote's main branch, or the local one if the clone has fetched none.
fn main_branch(git: &Git) -> Option<String> {
    let remote =
        ["HEAD"].iter().chain(MAIN_BRANCHES).map(|name| format!("refs/remotes/origin/{name}"));
    let local = MAIN_BRANCHES.iter().map(|name| format!("refs/heads/{name}"));
    let names: Vec<String> = remote.chain(local).collect();
    let listing = ["for-each-ref", "--format=%(refname)"].into_iter();
    let known = git.text(&Vec::from_iter(listing.chain(names.iter().map(String::as_str)))).ok()?;
    names.into_iter().find(|name| known.lines().any(|line| line == name))
}

fn confirmed_at(cited: &CitedCode) -> Duration {
    Duration::from_secs(cited.confirmed_at.as_second().unsigned_abs()).saturating_sub(CLOCK_SKEW)
}
