//! Reads the code that a lesson names, and tells whether it has changed.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use rookery_protocol::recall::lessons::{CitedCode, LessonFile, MAX_CITED_LINES};
use rookery_protocol::recall::path_in_repo;
use rookery_protocol::trace::LineFingerprint;
use rookery_protocol::{Code, text};

use crate::error::Result;
use crate::files;
use crate::gate::FolderGate;
use crate::git::Git;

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
    let since = Duration::from_secs(cited.confirmed_at.as_second().unsigned_abs())
        .saturating_sub(CLOCK_SKEW);
    let since = UNIX_EPOCH + since;
    let is_newer = |path: &Path| {
        path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > since)
    };
    let was_read = |file: &&LessonFile| file.digest.is_some() || !file.lines.is_empty();
    cited.files.iter().filter(was_read).any(|file| {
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
