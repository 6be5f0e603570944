//! Reads the `store.db` in which Cursor's command-line agent keeps one chat. Sessions that another
//! editor starts over the Agent Client Protocol have the same database.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::{Value, json};

use super::agent_state::Root;
use super::chat::{self, Chat};
use crate::discover::chat_copy::Store;
use crate::discover::database::{Database, parse_cell};
use crate::discover::lenient_json::parse;
use crate::discover::reading::read_json;
use crate::discover::row_export::{RowExport, folder};
use crate::discover::search::SearchContext;

pub const FILE: &str = "/store.db";
/// How a chat is called until it is named.
const UNTITLED: &str = "New Agent";

pub fn add(search: &mut SearchContext, path: &Path) {
    for mut chat in chat::list(search, path, |database| list(database, path)) {
        let beside = read_json(&path.with_file_name("meta.json"));
        if let Some(cwd) = folder(&beside["cwd"]) {
            chat.folders.retain(|known| *known != cwd);
            chat.folders.insert(0, cwd);
        }
        chat.title = chat.title.or(chat::text(&beside["title"]));
        chat::add(search, path, Store::Cli, chat, read);
    }
}

/// The header is JSON, written in hexadecimal.
fn header(database: &Database) -> io::Result<Value> {
    let query = "select coalesce(unhex(value), value) as value from meta where key = '0'";
    Ok(database.rows(query, [])?.first().map(|row| parse_cell(&row["value"])).unwrap_or_default())
}

fn blob(database: &Database, hash: &str) -> io::Result<Option<Vec<u8>>> {
    let query = "select cast(data as blob) from blobs where id = ?1";
    Ok(database.0.select(query, [hash], |row| row.get::<_, Option<Vec<u8>>>(0))?.pop().flatten())
}

fn root(database: &Database, header: &Value) -> io::Result<Option<Root>> {
    Ok(blob(database, header["latestRootBlobId"].as_str().unwrap_or_default())?.map(Root))
}

fn list(database: &Database, path: &Path) -> io::Result<Vec<Chat>> {
    if !database.has_table("meta") || !database.has_table("blobs") {
        return Ok(Vec::new());
    }
    let header = header(database)?;
    let Some(root) = root(database, &header)? else { return Ok(Vec::new()) };
    let folder_name = || Some(path.parent()?.file_name()?.to_str()?.into());
    Ok(vec![Chat {
        id: chat::text(&header["agentId"]).or_else(folder_name).unwrap_or_default(),
        version: Some(header["latestRootBlobId"].to_string()),
        title: chat::text(&header["name"]).filter(|name| name != UNTITLED),
        prompts: root.turn_count(),
        parent: chat::text(&header["subagentInfo"]["parentAgentId"]),
        folders: root.folders(),
        ..Chat::default()
    }])
}

fn read(database: &Database, _: &str) -> io::Result<RowExport> {
    let header = header(database)?;
    let root = root(database, &header)?.ok_or(ErrorKind::NotFound)?;
    let query = "select id, cast(data as blob) from blobs order by rowid";
    let blobs = database.0.select(query, [], |row| {
        Ok((row.get::<_, String>(0)?, row.get::<_, Option<Vec<u8>>>(1)?.unwrap_or_default()))
    })?;
    let current = root.messages();
    let is_current: HashSet<&String> = current.iter().collect();
    // Messages that a summary has replaced are still in the store, and go first. So are those that
    // a rewind took back, but nothing summarizes them.
    let is_summary = |bytes: &[u8]| {
        parse(bytes).is_ok_and(|message| message["providerOptions"]["cursor"]["isSummary"] == true)
    };
    let summary =
        blobs.iter().rposition(|(hash, bytes)| is_current.contains(hash) && is_summary(bytes));
    let earlier = blobs[..summary.unwrap_or(0)].iter().map(|blob| &blob.0);
    let earlier = earlier.filter(|hash| !is_current.contains(hash));
    let hashes: Vec<String> = earlier.chain(&current).cloned().collect();
    let by_hash: HashMap<_, _> = blobs.into_iter().collect();
    Ok(RowExport {
        head: json!({ "time": header["createdAt"], "model": header["lastUsedModel"] }),
        rows: root.rows(&hashes, &|hash| by_hash.get(hash).cloned()),
    })
}
