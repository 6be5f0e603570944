//! Finds Cursor's chats. One chat can be in several stores, so each store adds its own copy, and
//! [`choose_copies`] then chooses among them.

mod agent_state;
mod bubbles;
mod chat;
mod cli;
mod copies;
mod editor;
mod transcripts;
mod workspaces;

pub use copies::choose_copies;

use crate::discover::loose_file::LooseFile;
use crate::discover::search::SearchContext;

/// The root is a folder of the command-line agent, or the editor's `globalStorage`.
pub fn discover(search: &mut SearchContext) {
    for folder in ["chats", "acp-sessions"] {
        for (_, entry) in search.files(folder, 3).iter().filter(|file| file.0.ends_with(cli::FILE))
        {
            cli::add(search, entry.path());
        }
    }
    transcripts::discover(search);
    let global = search.root.join(workspaces::FILE);
    if search.root.ends_with("globalStorage") || global.exists() {
        editor::add(search, &global);
    }
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    if file.has_table("blobs") && file.has_table("meta") {
        cli::add(search, file.path);
    } else if file.has_table("cursorDiskKV") || file.has_table("ItemTable") {
        editor::add_loose(search, file.path);
    } else {
        return transcripts::recognize(search, file);
    }
    Some(())
}
