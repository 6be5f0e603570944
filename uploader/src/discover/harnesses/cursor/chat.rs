//! Lists the chats in one of Cursor's databases, and makes a source of each.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rookery_protocol::presence::is_id;
use serde_json::{Value, json};

use crate::discover::chat_copy::{ChatCopy, Store};
use crate::discover::content::Snapshot;
use crate::discover::database::{self, Database};
use crate::discover::row_export::RowExport;
use crate::discover::search::SearchContext;

/// What is known of a chat without reading its messages.
#[derive(Clone, Default)]
pub struct Chat {
    pub id: String,
    /// Changes whenever its messages do. `None` if the database only mentions the chat.
    pub version: Option<String>,
    pub title: Option<String>,
    pub active_at: Option<Timestamp>,
    pub prompts: Option<usize>,
    pub parent: Option<String>,
    pub folders: Vec<String>,
    /// The name of its workspace's folder in `workspaceStorage`.
    pub workspace: Option<String>,
}

/// What each database held when it last had this fingerprint.
static LISTINGS: Mutex<BTreeMap<PathBuf, (Snapshot, Vec<Chat>)>> = Mutex::new(BTreeMap::new());

/// A database is read again only when it has changed.
pub fn list(
    search: &mut SearchContext,
    path: &Path,
    read: impl FnOnce(&Database) -> io::Result<Vec<Chat>>,
) -> Vec<Chat> {
    let Some(now) = database::snapshot(path) else { return Vec::new() };
    let mut listings = LISTINGS.lock().unwrap_or_else(PoisonError::into_inner);
    let known = listings.get(path);
    if let Some((_, chats)) = known.filter(|(then, _)| then.is_settled && *then == now) {
        return chats.clone();
    }
    match Database::open(path).and_then(|database| read(&database)) {
        Ok(mut chats) => {
            chats.retain(|chat| is_id(&chat.id));
            for chat in &mut chats {
                chat.active_at.get_or_insert(now.modified_at);
            }
            listings.insert(path.into(), (now, chats.clone()));
            chats
        }
        // Its chats must not fall back to their transcripts for that moment.
        Err(cause)
            if cause.kind() == ErrorKind::ResourceBusy
                && let Some((_, chats)) = known =>
        {
            chats.clone()
        }
        Err(cause) => {
            search.report_error(path, cause);
            Vec::new()
        }
    }
}

/// Adds the chat if the database has its messages.
pub fn add(
    search: &mut SearchContext,
    path: &Path,
    store: Store,
    chat: Chat,
    read: fn(&Database, &str) -> io::Result<RowExport>,
) {
    let Chat { id, version: Some(version), title, active_at, prompts, parent, folders, .. } = chat
    else {
        return;
    };
    let parent = parent.filter(|parent| is_id(parent) && *parent != id);
    let snapshot = Snapshot {
        size: 0,
        modified_at: active_at.unwrap_or_default(),
        fingerprint: json!([store as u8, version, title, parent, folders]).to_string(),
        is_settled: true,
    };
    let facts = [("title", title), ("cwd", folders.first().cloned()), ("parent", parent.clone())];
    search.add_row_source(path, &id, Some(snapshot), move |path, id| {
        let mut export = read(&Database::open(path)?, id)?;
        for (name, fact) in facts.iter().filter(|(_, fact)| fact.is_some()) {
            export.head[name] = json!(fact);
        }
        Ok(export)
    });
    if let Some(found) = search.discovery.found.last_mut() {
        found.directories = folders;
        found.source.within = parent;
        found.cursor_copy = Some(ChatCopy { store, prompts, slug: None });
    }
}

pub fn time(milliseconds: &Value) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds.as_i64()?).ok()
}

pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(Into::into)
}
