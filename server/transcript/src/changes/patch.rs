//! Reads a unified diff, or an `apply_patch` document.

use rookery_protocol::trace::unquote_path;

use super::shell::known_path;
use super::{Extent, FileChange, Hunk};

pub fn changes(patch: &str) -> Vec<FileChange> {
    let mut found = Vec::new();
    let mut old_path = None;
    let mut lines = patch.lines().peekable();
    while let Some(line) = lines.next() {
        let named = |header| known_path(&unquote_path(line.strip_prefix(header)?.trim()));
        let edit = |path| FileChange::edit(path, Extent::Lines, vec![Hunk::default()]);
        let new_header = lines.next_if(|next| line.starts_with("--- ") && next.starts_with("+++ "));
        if let Some(new_header) = new_header {
            match (header_path(line), header_path(new_header)) {
                (Some(path), None) => found.extend([FileChange::Deleted(path.clone()), edit(path)]),
                (_, path) => found.extend(path.map(edit)),
            }
        } else if let Some(path) = named("*** Update File: ").or_else(|| named("*** Add File: ")) {
            old_path = Some(path.clone());
            found.push(edit(path));
        } else if let Some(path) = named("*** Delete File: ") {
            found.push(FileChange::Deleted(path));
        } else if let Some(path) = named("rename from ") {
            old_path = Some(path);
        } else if let Some(to) = named("rename to ").or_else(|| named("*** Move to: "))
            && let Some(from) = old_path.take()
        {
            found.push(FileChange::Deleted(from.clone()));
            found.extend([FileChange::Copied { from, to: to.clone() }, edit(to)]);
        } else if let Some(FileChange::Edited(edit)) = found.last_mut() {
            edit.hunks.iter_mut().for_each(|hunk| hunk.push_diff_line(line));
        }
    }
    found
}

fn header_path(header: &str) -> Option<String> {
    let path = unquote_path(header.get(4..)?.split('\t').next()?);
    known_path(path.strip_prefix("a/").or_else(|| path.strip_prefix("b/")).unwrap_or(&path))
}
