//! Finds the folders of Cursor's older chats, which are recorded only in the database of their
//! workspace.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::discover::content::Content;
use crate::discover::database::{Database, parse_cell};
use crate::discover::reading::read_json;
use crate::discover::row_export::folder;
use crate::discover::sqlite::with_suffix;

/// The chats that each workspace's database listed when its files last had this fingerprint.
static CHATS: Mutex<BTreeMap<PathBuf, (String, Vec<String>)>> = Mutex::new(BTreeMap::new());

/// The folders of each chat, by its id. `storage` is the editor's `workspaceStorage`.
pub fn folders_of_chats(storage: &Path) -> HashMap<String, Vec<String>> {
    let mut by_chat = HashMap::<String, Vec<String>>::new();
    for workspace in storage.read_dir().into_iter().flatten().flatten() {
        let folders = folders(&read_json(&workspace.path().join("workspace.json")));
        if !folders.is_empty() {
            for chat in chats(&workspace.path().join("state.vscdb")) {
                by_chat.entry(chat).or_default().extend(folders.clone());
            }
        }
    }
    by_chat
}

/// A workspace names one folder, or a file that lists several. A remote one has none on this
/// device.
fn folders(workspace: &Value) -> Vec<String> {
    let Some(file) = folder(&workspace["workspace"]).map(PathBuf::from) else {
        return folder(&workspace["folder"]).into_iter().collect();
    };
    let listed = read_json(&file);
    let path = |entry: &Value| {
        let path = file.parent()?.join(entry["path"].as_str()?);
        Some(rookery_protocol::directories::normalized(path.to_str()?))
    };
    listed["folders"].as_array().into_iter().flatten().filter_map(path).collect()
}

fn chats(database: &Path) -> Vec<String> {
    let files =
        [database.into(), with_suffix(database, "-wal")].map(|file| Content::File(file).snapshot());
    let fingerprint: String =
        files.iter().flatten().map(|file| file.fingerprint.as_str()).collect();
    let mut known = CHATS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, chats)) = known.get(database).filter(|(then, _)| *then == fingerprint) {
        return chats.clone();
    }
    let query = "select value from ItemTable where key = 'composer.composerData'";
    let Ok(rows) = Database::open(database).and_then(|database| database.rows(query, [])) else {
        return Vec::new();
    };
    let listed = rows.first().map(|row| parse_cell(&row["value"])).unwrap_or_default();
    let ids = listed["allComposers"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|chat| chat["composerId"].as_str());
    let chats: Vec<String> = ids.map(Into::into).collect();
    if files.iter().flatten().all(|file| file.is_settled) {
        known.insert(database.into(), (fingerprint, chats.clone()));
    }
    chats
}
