//! Reads the Cursor editor's global database, in each of the layouts that it has had.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::{Value, json};

use super::agent_state::Root;
use super::chat::{self, Chat};
use super::{bubbles, workspaces};
use crate::discover::chat_copy::Store;
use crate::discover::database::{Database, parse_cell};
use crate::discover::reading::items;
use crate::discover::row_export::{RowExport, folder};
use crate::discover::search::SearchContext;

/// The members of a composer that a listing needs.
const LISTED: [&str; 9] = [
    "lastUpdatedAt",
    "workspaceIdentifier",
    "subagentInfo",
    "subagentComposerIds",
    "fullConversationHeadersOnly",
    "conversation[0].type",
    "conversationMap",
    "conversationState",
    "name",
];

/// Also adds the chats in the workspaces' databases beside it.
pub fn add(search: &mut SearchContext, global: &Path) {
    let storage = global.parent().unwrap_or(global).with_file_name("workspaceStorage");
    let known = workspaces::add_all(search, &storage);
    for mut chat in chat::list(search, global, list) {
        for folder in known.folders_of(&chat) {
            if !chat.folders.contains(&folder) {
                chat.folders.push(folder);
            }
        }
        chat::add(search, global, Store::Editor, chat, read);
    }
}

/// A database that is being imported may be the global one or a workspace's.
pub fn add_loose(search: &mut SearchContext, path: &Path) {
    let composers = Database::open(path).and_then(|database| list(&database));
    if composers.is_ok_and(|chats| !chats.is_empty()) {
        add(search, path);
    } else {
        workspaces::add(search, path);
    }
}

/// A changed value replaces its row, so the newest row id tells of any change.
fn list(database: &Database) -> io::Result<Vec<Chat>> {
    if !database.has_table("cursorDiskKV") {
        return Ok(Vec::new());
    }
    let paths = LISTED.map(|member| format!("'$.{member}'")).join(", ");
    let query = format!(
        "select substr(key, 14) as id, rowid, octet_length(value) as bytes, (
            select count(value) || ' ' || max(rowid) from cursorDiskKV b
            where b.key > 'bubbleId:' || substr(c.key, 14) || ':'
            and b.key < 'bubbleId:' || substr(c.key, 14) || ';'
        ) as bubbles, case when json_valid(cast(value as text))
            then json_extract(cast(value as text), {paths}) end as members
        from cursorDiskKV c where key > 'composerData:' and key < 'composerData;'"
    );
    let headers = headers(database)?;
    let mut parents = HashMap::new();
    let mut chats = Vec::new();
    for row in database.rows(&query, [])? {
        let Some(id) = chat::text(&row["id"]) else { continue };
        let members = parse_cell(&row["members"]);
        let composer: Value = LISTED.into_iter().zip(items(&members).cloned()).collect();
        let children = items(&composer["subagentComposerIds"]).filter_map(chat::text);
        parents.extend(children.map(|child| (child, id.clone())));
        let has_messages = !row["bubbles"].is_null()
            || !composer["conversation[0].type"].is_null()
            || bubbles::inline(&composer).next().is_some()
            || agent_root(&composer).is_some_and(|root| !root.messages().is_empty());
        let version = json!([row["rowid"], row["bytes"], row["bubbles"]]).to_string();
        let header = headers.get(&id).unwrap_or(&Value::Null);
        let mut described = describe([&composer, header]);
        // The headers count the prompts only if every one of them still has its bubble.
        let stored = row["bubbles"].as_str().and_then(|text| text.split(' ').next()?.parse().ok());
        if stored.unwrap_or(0) < items(&composer["fullConversationHeadersOnly"]).count() {
            described.prompts = None;
        }
        chats.push(Chat { id, version: has_messages.then_some(version), ..described });
    }
    for chat in &mut chats {
        chat.parent = chat.parent.take().or(parents.remove(&chat.id));
    }
    Ok(chats)
}

/// From a composer and its header, either of which may have each fact.
fn describe(records: [&Value; 2]) -> Chat {
    let first = |pointer| records.iter().find_map(|record| chat::text(record.pointer(pointer)?));
    let uris = ["/workspaceIdentifier/uri", "/agentLocation/environment/uri"]
        .into_iter()
        .flat_map(|pointer| records.iter().filter_map(move |record| record.pointer(pointer)))
        // A remote workspace's path is another machine's.
        .filter(|uri| uri["scheme"].as_str().is_none_or(|scheme| scheme == "file"));
    let mut folders: Vec<String> = uris
        .filter_map(|uri| folder(uri.get("fsPath").or(uri.get("path")).unwrap_or(uri)))
        .collect();
    folders.dedup();
    let shown = items(&records[0]["fullConversationHeadersOnly"]);
    Chat {
        title: first("/name"),
        active_at: records.iter().filter_map(|record| chat::time(&record["lastUpdatedAt"])).max(),
        prompts: Some(shown.filter(|header| header["type"] == 1).count())
            .filter(|count| *count > 0),
        parent: first("/subagentInfo/parentComposerId"),
        workspace: first("/workspaceId").or(first("/workspaceIdentifier/id")),
        folders,
        ..Chat::default()
    }
}

/// The header of each composer, by id. They moved from one value to a table of their own.
fn headers(database: &Database) -> io::Result<HashMap<String, Value>> {
    let listed = workspaces::item(database, "composer.composerHeaders")?;
    let mut headers: HashMap<_, _> = items(&listed["allComposers"])
        .filter_map(|header| Some((chat::text(&header["composerId"])?, header.clone())))
        .collect();
    if database.has_table("composerHeaders") {
        for mut row in database.rows("select * from composerHeaders", [])? {
            if let (Value::Object(header), Some(cells)) =
                (parse_cell(&row["value"]), row.as_object_mut())
            {
                cells.extend(header);
            }
            headers.extend(chat::text(&row["composerId"]).map(|id| (id, row)));
        }
    }
    Ok(headers)
}

/// The editor writes the root as `~` and Base64, or in hexadecimal.
fn agent_root(composer: &Value) -> Option<Root> {
    let state = composer["conversationState"].as_str()?;
    let byte = |at| u8::from_str_radix(state.get(at..at + 2)?, 16).ok();
    match state.strip_prefix('~') {
        Some(encoded) => STANDARD_PAD_INDIFFERENT.decode(encoded).ok().map(Root),
        None => (0..state.len()).step_by(2).map(byte).collect::<Option<_>>().map(Root),
    }
}

fn read(database: &Database, id: &str) -> io::Result<RowExport> {
    let query = "select value from cursorDiskKV where key = 'composerData:' || ?1";
    let composer =
        parse_cell(&database.rows(query, [id])?.pop().ok_or(ErrorKind::NotFound)?["value"]);
    let query = "select substr(key, length(?1) + 2) as id, value from cursorDiskKV
        where key > ?1 || ':' and key < ?1 || ';' order by rowid";
    let stored = database.rows(query, [format!("bubbleId:{id}")])?;
    let stored = stored
        .into_iter()
        .filter_map(|row| Some((chat::text(&row["id"])?, parse_cell(&row["value"]))));
    let mut export = bubbles::export(&composer, stored.collect());
    // Some chats have no bubbles, only the messages that the model was given.
    if export.rows.is_empty()
        && let Some(root) = agent_root(&composer)
    {
        let query = "select coalesce(unhex(cast(value as text)), cast(value as blob))
            from cursorDiskKV where key = 'agentKv:blob:' || ?1 and value is not null";
        let mut blobs = HashMap::new();
        let hashes = root.messages();
        for hash in &hashes {
            let blob = database.0.select(query, [hash], |row| row.get::<_, Vec<u8>>(0))?.pop();
            blobs.extend(blob.map(|blob| (hash.as_str(), blob)));
        }
        export.rows = root.rows(&hashes, &|hash| blobs.get(hash).cloned());
    }
    Ok(export)
}
