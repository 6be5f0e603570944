//! Finds Cursor's conversations. It takes the CLI's database where there is one, and otherwise the
//! transcript.

mod chats;
pub mod editor;
mod workspaces;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::discover::content::Content;
use crate::discover::found::FolderAccess;
use crate::discover::loose_file::LooseFile;
use crate::discover::reading::read_text;
use crate::discover::row_export::RowExport;
use crate::discover::search::{SearchContext, SourceIdentity};

const ROLES: [&str; 2] = ["user:", "assistant:"];

pub fn discover(search: &mut SearchContext) {
    let first = search.discovery.found.len();
    chats::discover(search);
    let mut files = search.files("projects", 5);
    files.sort_by_key(|(path, _)| path.ends_with(".txt"));
    for (path, entry) in files {
        let Some((name, form @ ("jsonl" | "txt"))) = path.rsplit_once('.') else { continue };
        let (slug, id, within) = match name.split('/').collect::<Vec<_>>()[..] {
            [_, slug, "agent-transcripts", top, "subagents", id] => (slug, id, Some(top)),
            [_, slug, "agent-transcripts", .., id] => (slug, id, None),
            _ => continue,
        };
        if !search.discovery.found[first..].iter().any(|found| found.source.session_id == id) {
            match form {
                "txt" => search.add_row_source(entry.path(), id, None, read_plain),
                _ => search.add(
                    &path,
                    Content::File(entry.path().into()),
                    SourceIdentity::transcript(id),
                ),
            }
        }
        if let Some(found) =
            search.discovery.found[first..].iter_mut().rfind(|found| found.source.session_id == id)
        {
            let existing = folder_for_slug(Path::new("/"), slug);
            found.folder_access = if existing.is_some() {
                FolderAccess::Named
            } else {
                FolderAccess::GuessedFromSlug
            };
            let guess = || format!("/{}", slug.replace('-', "/"));
            found.directories =
                vec![existing.map_or_else(guess, |folder| folder.to_string_lossy().into())];
            found.source.within = within.map(Into::into);
        }
    }
}

/// A slug has a dash for every run of other characters, so only the disk can tell its folder.
fn folder_for_slug(parent: &Path, slug: &str) -> Option<PathBuf> {
    parent.read_dir().ok()?.flatten().find_map(|child| {
        let name = child.file_name().to_string_lossy().into_owned();
        let words = name.split(|character: char| !character.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let rest = slug.trim_start_matches('-').strip_prefix(&words.join("-"));
        match rest.filter(|_| !words.is_empty())? {
            "" => Some(child.path()),
            rest => folder_for_slug(&child.path(), rest.strip_prefix('-')?),
        }
    })
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    if file.has_table("blobs") && file.has_table("meta") {
        chats::add(search, file.path);
        return Some(());
    }
    let id = file.id_or_digest(file.path.file_stem());
    if file.start.starts_with(ROLES[0]) && file.start.contains("<user_query>") {
        search.add_row_source(file.path, &id, None, read_plain);
        return Some(());
    }
    let first = file.first();
    (first["role"].is_string() && first["message"]["content"].is_array())
        .then(|| file.add_as(search, &id, None))?
}

/// The older transcript is plain text, in which a line with a role starts each message.
fn read_plain(path: &Path, _: &str) -> io::Result<RowExport> {
    let mut messages = vec![String::new()];
    for line in read_text(path)?.split_inclusive('\n') {
        messages.extend(ROLES.contains(&line.trim_end()).then(String::new));
        messages.last_mut().into_iter().for_each(|message| message.push_str(line));
    }
    let rows = messages.iter().filter(|message| !message.trim().is_empty()).enumerate();
    Ok(RowExport {
        head: json!({}),
        rows: rows.map(|(index, message)| (index.to_string(), message.trim().into())).collect(),
    })
}
