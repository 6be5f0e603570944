//! Reads the Cursor editor's database, for conversations that have no transcript.

use std::io::{self, ErrorKind};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::workspaces;
use crate::discover::database::{Database, ListedSession, parse_cell};
use crate::discover::loose_file::LooseFile;
use crate::discover::row_export::{RowExport, folder, pick_fields};
use crate::discover::search::SearchContext;

pub fn discover(search: &mut SearchContext) {
    let first = search.discovery.found.len();
    search.add_database(&search.root.join("state.vscdb"), list, read);
    if search.discovery.found.len() > first {
        let mut folders =
            workspaces::folders_of_chats(&search.root.with_file_name("workspaceStorage"));
        for found in &mut search.discovery.found[first..] {
            found.directories = folders.remove(&found.source.session_id).unwrap_or_default();
        }
    }
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    file.has_table("cursorDiskKV").then(|| search.add_database(file.path, list, read))
}

/// A changed value replaces its row, so the newest row id tells of any change.
fn list(database: &Database) -> io::Result<Vec<ListedSession>> {
    let query = "select substr(key, 14) as id, rowid, (
            select count(*) || ' ' || max(rowid) from cursorDiskKV b
            where b.key > 'bubbleId:' || substr(c.key, 14) || ':' and b.key < 'bubbleId:' || substr(c.key, 14) || ';'
        ) as bubbles, case when json_valid(cast(value as text)) then json_extract(cast(value as text), '$.lastUpdatedAt') end as time
        from cursorDiskKV c where key > 'composerData:' and key < 'composerData;' and bubbles is not null";
    let listed = |row: Value| {
        Some((
            row["id"].as_str()?.into(),
            row.to_string(),
            row["time"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok()),
        ))
    };
    let rows =
        if database.has_table("cursorDiskKV") { database.rows(query, [])? } else { Vec::new() };
    Ok(rows.into_iter().filter_map(listed).collect())
}

fn read(database: &Database, id: &str) -> io::Result<RowExport> {
    let value = |table: &str, key: &str| {
        Some(parse_cell(
            &database
                .rows(&format!("select value from {table} where key = ?1"), [key])
                .ok()?
                .pop()?["value"],
        ))
    };
    let composer =
        value("cursorDiskKV", &format!("composerData:{id}")).ok_or(ErrorKind::NotFound)?;
    let headers = value("ItemTable", "composer.composerHeaders").unwrap_or_default();
    let header = headers["allComposers"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|chat| chat["composerId"] == id);
    let cwd = header
        .into_iter()
        .chain([&composer])
        .map(|chat| &chat["workspaceIdentifier"]["uri"])
        // A remote workspace's path is another machine's.
        .filter(|uri| uri["scheme"].as_str().is_none_or(|scheme| scheme == "file"))
        .find_map(|uri| folder(&uri["fsPath"]));

    let query = "select substr(key, length(?1) + 2) as id, value from cursorDiskKV where key > ?1 || ':' and key < ?1 || ';' order by rowid";
    let mut bubbles = database.rows(query, [format!("bubbleId:{id}")])?;
    let order = composer["fullConversationHeadersOnly"].as_array();
    bubbles.sort_by_cached_key(|bubble| {
        order
            .into_iter()
            .flatten()
            .position(|header| header["bubbleId"] == bubble["id"])
            .unwrap_or(usize::MAX)
    });
    let row = |cells: &Value| {
        let bubble = parse_cell(&cells["value"]);
        let mut row = pick_fields(&bubble, &["type", "text", "createdAt", "tokenCount"]);
        row["thinking"] = pick_fields(&bubble["thinking"], &["text"]);
        row["modelInfo"] = pick_fields(&bubble["modelInfo"], &["modelName"]);
        row["toolFormerData"] = pick_fields(
            &bubble["toolFormerData"],
            &["name", "status", "params", "rawArgs", "result", "error"],
        );
        Some((cells["id"].as_str()?.into(), row))
    };
    let head = json!({ "title": composer["name"], "cwd": cwd, "time": composer["createdAt"], "model": composer["modelConfig"]["modelName"] });
    Ok(RowExport { head, rows: bubbles.iter().filter_map(row).collect() })
}
