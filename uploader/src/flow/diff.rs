//! What a reviewer is shown: the workspace against a commit, new files included.

use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use rookery_protocol::flow::calls::MAX_DIFF_BYTES;

use super::digest::is_submodule;
use crate::git::{self, Git, PLAIN_PATCH};
use crate::{Result, home, io_problem};

/// Files in a folder that `may_leave` refuses are only counted.
pub fn since(
    git: &Git,
    base: Option<&str>,
    mut may_leave: impl FnMut(&Path) -> bool,
) -> Result<String> {
    let base = base
        .and_then(|it| git.commit(it))
        .map_or_else(|| git.text(&["hash-object", "-t", "tree", "/dev/null"]), Ok)?;
    // New files are announced in a copy of the index, so that the person's own stays as it is.
    let index = super::folder("indexes")?.join(uuid::Uuid::new_v4().to_string());
    let own = std::fs::read(git.root.join(git.text(&["rev-parse", "--git-path", "index"])?));
    own.map_or_else(
        |_| index.parent().map_or(Ok(()), home::create_folder),
        |it| home::write_unsynced(&index, &it),
    )?;
    let command = |arguments: &[&str]| {
        let mut command = git.command(arguments);
        command.env("GIT_INDEX_FILE", &index);
        command
    };
    let mut diff = || {
        // It complains of a nested repository with no commit, and adds the rest all the same.
        let _ = git::output(command(&["add", "--intent-to-add", "--ignore-errors", "."]));
        let changed =
            git::output(command(&["diff", "--name-only", "--no-renames", "-z", &base, "--"]))?;
        let changed = String::from_utf8_lossy(&changed);
        let mut is_withheld = |name: &&str| {
            let path = git.root.join(name);
            !may_leave(if is_submodule(&path) { &path } else { path.parent().unwrap_or(&path) })
        };
        let withheld: Vec<_> = changed.split_terminator('\0').filter(&mut is_withheld).collect();
        let mut patch = command(
            &[
                &["diff", "--stat=200", "--patch", "--submodule=diff"],
                PLAIN_PATCH,
                &[&base, "--", "."],
            ]
            .concat(),
        );
        patch.args(withheld.iter().map(|name| format!(":(exclude,literal){name}")));
        let note = format!("[rules withhold {} of the changed files]\n", withheld.len());
        Ok(if withheld.is_empty() { String::new() } else { note } + &start_of(patch, &git.root)?)
    };
    let diff = diff();
    home::remove(&index).and(diff)
}

/// Cut between lines, so that no secret is left in half.
fn start_of(mut patch: std::process::Command, root: &Path) -> Result<String> {
    let mut child =
        patch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(git::not_run)?;
    let mut bytes = Vec::new();
    let read = child.stdout.take().map(|it| it.take(MAX_DIFF_BYTES as u64).read_to_end(&mut bytes));
    let status = read.transpose().and(child.wait()).map_err(git::not_run)?;
    if bytes.len() == MAX_DIFF_BYTES {
        bytes.truncate(memchr::memrchr(b'\n', &bytes).unwrap_or(0));
        bytes.extend(b"\n[the diff is cut here; the list at its start names every file]\n");
    } else if !status.success() {
        return Err(io_problem("compare", root)(format!("git ended with {status}")));
    }
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    // As escapes in JSON, they would take a request past its limit.
    Ok(text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t') || c == '\u{fffd}', "?"))
}
