//! Reads a tool call's text back as changes to files, for matching them with commits and for
//! showing them as a diff.

mod applied;
mod patch;
mod program;
pub(crate) mod script;
mod sed;
mod shell;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::applied::AppliedEdit;
use crate::tool::PATCH_FILE_HEADERS;
pub use crate::tool::commits::{quoted_subjects, subjects as commit_subjects};
use crate::{Effect, Outcome};

/// What editing commands print when they fail, although the script may go on.
const EDIT_ERRORS: &[&str] =
    &["error: patch failed", "error: corrupt patch", "patch: ", "sed: ", "  File \"<stdin>\""];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileChange {
    Edited(Edit),
    /// A file or a folder. A move is a deletion and a copy.
    Deleted(String),
    Copied {
        from: String,
        to: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// Empty if a pattern or another command chose the files.
    pub path: String,
    pub extent: Extent,
    pub hunks: Vec<Hunk>,
}

/// How much of an edit its hunks show. Clues store a variant by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    /// The lines that changed.
    Lines,
    /// The file's new content, some of which it may have had before.
    WholeFile,
    /// The text that changed, which may start and end inside a line.
    Fragments,
    /// The file changed, and the hunks may show little or nothing of that.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    pub removed: String,
    pub added: String,
}

impl Hunk {
    fn push_diff_line(&mut self, line: &str) {
        match line.split_at_checked(1) {
            Some(("+", added)) => self.added.extend([added, "\n"]),
            Some(("-", removed)) => self.removed.extend([removed, "\n"]),
            _ => {}
        }
    }
}

impl FileChange {
    fn edit(path: String, extent: Extent, hunks: Vec<Hunk>) -> Self {
        Self::Edited(Edit { path, extent, hunks })
    }
}

impl Edit {
    /// Replaces what the call asked for with what its result reports.
    pub fn apply(&mut self, applied: AppliedEdit) {
        self.extent = Extent::Lines;
        match applied {
            AppliedEdit::Patched(hunk) => self.hunks = vec![hunk],
            AppliedEdit::Overwrote(removed) => self.hunks.push(Hunk { removed, ..Hunk::default() }),
        }
    }
}

/// What a call sets out to change, through an edit tool or the shell.
pub fn file_changes(text: &str, effects: &[Effect]) -> Vec<FileChange> {
    let lines = changes(text, effects);
    let mut found = if !lines.is_empty() {
        tool_edits(text, &lines)
    } else if effects.contains(&Effect::Ran) {
        shell::changes(&script::commands(text)).concat()
    } else {
        Vec::new()
    };
    // Whoever writes a patch file writes the lines that applying it adds.
    let patches = found.iter().filter_map(|change| match change {
        FileChange::Edited(edit)
            if edit.path.ends_with(".patch") || edit.path.ends_with(".diff") =>
        {
            edit.hunks.first().filter(|_| edit.extent == Extent::WholeFile)
        }
        _ => None,
    });
    let patched: Vec<_> = patches.flat_map(|hunk| patch::changes(&hunk.added)).collect();
    let patched: Vec<_> = patched.into_iter().filter(|change| !found.contains(change)).collect();
    found.extend(patched);
    found
}

/// What a call that did not succeed has changed all the same. A script has often edited files
/// before a later command, such as a test, fails.
pub fn changes_despite_failure(
    text: &str,
    effects: &[Effect],
    outcome: Outcome,
    output: &str,
) -> Vec<FileChange> {
    let has_run = !outcome.declined && outcome.exit_code.is_some();
    let is_edit_error = |line: &str| EDIT_ERRORS.iter().any(|error| line.starts_with(error));
    if !has_run || effects != [Effect::Ran] || output.lines().any(is_edit_error) {
        return Vec::new();
    }
    let mut by_command = shell::changes(&script::commands(text));
    by_command.pop();
    by_command.concat()
}

fn tool_edits(text: &str, lines: &[ChangeLine]) -> Vec<FileChange> {
    let is_patch = text.lines().take(3).any(|line| line.contains("*** Begin Patch"));
    let extent = match (text.contains("\n--- old ("), text.contains("\n+++ new (")) {
        (true, _) if !is_patch => Extent::Fragments,
        (_, true) if !is_patch => Extent::WholeFile,
        _ => Extent::Lines,
    };
    let mut found = Vec::new();
    for line in lines {
        let hunks = match found.last_mut() {
            Some(FileChange::Edited(edit)) => Some(&mut edit.hunks),
            _ => None,
        };
        match (line, hunks) {
            (ChangeLine::File(path), _) => {
                found.push(FileChange::edit((*path).into(), extent, vec![Hunk::default()]));
            }
            (ChangeLine::Hunk, Some(hunks)) => hunks.push(Hunk::default()),
            (ChangeLine::Added(added), Some(hunks)) => {
                hunks.last_mut().into_iter().for_each(|hunk| hunk.added.extend([added, "\n"]));
            }
            (ChangeLine::Removed(removed), Some(hunks)) => {
                hunks.last_mut().into_iter().for_each(|hunk| hunk.removed.extend([removed, "\n"]));
            }
            _ => {}
        }
    }
    if is_patch {
        let moves = patch::changes(text).into_iter();
        found.extend(moves.filter(|change| !matches!(change, FileChange::Edited(_))));
    }
    found
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeLine<'a> {
    /// The lines that follow belong to this file.
    File(&'a str),
    Added(&'a str),
    Removed(&'a str),
    /// The start of another change, whose lines may repeat the last one's.
    Hunk,
    Other(&'a str),
}

/// The lines of a call to an edit tool. Empty for any other call.
pub fn changes<'a>(text: &'a str, effects: &'a [Effect]) -> Vec<ChangeLine<'a>> {
    let paths: Vec<&str> = effects
        .iter()
        .filter_map(
            |effect| if let Effect::Edited { path } = effect { Some(path.as_str()) } else { None },
        )
        .collect();
    if paths.is_empty() { Vec::new() } else { edits(text, &paths) }
}

fn edits<'a>(text: &'a str, paths: &[&'a str]) -> Vec<ChangeLine<'a>> {
    let named = |name: &str| {
        // An effect's path has a space in place of each control character.
        let name =
            &*if name.contains('\t') { Cow::Owned(name.replace('\t', " ")) } else { name.into() };
        let is_match = |path: &&&str| {
            path.strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        paths.iter().find(is_match).filter(|_| !name.is_empty()).copied()
    };
    let mut found = Vec::new();
    let mut lines = text.lines();
    let mut follows_old = false;
    while let Some(line) = lines.next() {
        let counted =
            |header| line.strip_prefix(header)?.split_once(" line")?.0.parse::<usize>().ok();
        let is_pair = std::mem::take(&mut follows_old);
        if let Some(count) = counted("--- old (") {
            found.push(ChangeLine::Hunk);
            found.extend(lines.by_ref().take(count).map(ChangeLine::Removed));
            follows_old = true;
        } else if let Some(count) = counted("+++ new (") {
            found.extend((!is_pair).then_some(ChangeLine::Hunk));
            found.extend(lines.by_ref().take(count).map(ChangeLine::Added));
        } else {
            let header = PATCH_FILE_HEADERS.iter().find_map(|header| line.strip_prefix(header));
            found.push(
                match (named(header.unwrap_or(line).trim_end()), line.split_at_checked(1)) {
                    (Some(path), _) => ChangeLine::File(path),
                    (_, Some(("+", added))) => ChangeLine::Added(added),
                    (_, Some(("-", removed))) => ChangeLine::Removed(removed),
                    _ if line.starts_with("@@") => ChangeLine::Hunk,
                    _ => ChangeLine::Other(line),
                },
            );
        }
    }
    // A name that has a line break, or ends in a space, matches no line.
    if let [path] = paths
        && !found.iter().any(|line| matches!(line, ChangeLine::File(_)))
    {
        found.insert(0, ChangeLine::File(path));
    }
    found
}

#[cfg(test)]
mod tests;
