//! Reads the Cursor CLI's `store.db`, which has messages by their hash and a protobuf root that
//! puts them in order.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde_json::{Value, json};

use crate::discover::database::{Database, ListedSession, parse_cell};
use crate::discover::lenient_json;
use crate::discover::row_export::{RowExport, folder, pick_fields};
use crate::discover::search::SearchContext;

const MESSAGE_FIELD: usize = 1;
const WORKSPACE_FIELD: usize = 9;

pub fn discover(search: &mut SearchContext) {
    for (_, entry) in search.files("chats", 3).iter().filter(|file| file.0.ends_with("/store.db")) {
        add(search, entry.path());
    }
}

pub fn add(search: &mut SearchContext, path: &Path) {
    search.add_database(path, list, read);
}

/// The header is JSON, written in hexadecimal.
fn header(database: &Database) -> io::Result<Value> {
    let rows = database.rows("select unhex(value) as value from meta where key = '0'", [])?;
    Ok(rows.first().map(|row| parse_cell(&row["value"])).unwrap_or_default())
}

fn list(database: &Database) -> io::Result<Vec<ListedSession>> {
    let header = if database.has_table("meta") { header(database)? } else { Value::Null };
    let version = json!([header["latestRootBlobId"], header["name"]]).to_string();
    Ok(header["agentId"].as_str().map(|id| (id.into(), version, None)).into_iter().collect())
}

fn read(database: &Database, _: &str) -> io::Result<RowExport> {
    let header = header(database)?;
    let blobs = database.0.select(
        "select id, cast(data as blob) from blobs order by rowid",
        [],
        |row| Ok((row.get::<_, String>(0)?, row.get::<_, Option<Vec<u8>>>(1)?.unwrap_or_default())),
    )?;
    let root = blobs
        .iter()
        .find(|blob| header["latestRootBlobId"] == *blob.0)
        .ok_or(ErrorKind::NotFound)?;
    let field =
        |wanted| fields(&root.1).filter(move |field| field.0 == wanted).map(|field| field.1);
    let hexadecimal = |hash: &[u8]| hash.iter().map(|byte| format!("{byte:02x}")).collect();
    let current: Vec<String> = field(MESSAGE_FIELD).map(hexadecimal).collect();
    // Messages that a summary has replaced are still in the store, and go first.
    let earlier = blobs.iter().map(|blob| &blob.0).filter(|id| !current.contains(id));
    let by_id: HashMap<_, _> = blobs.iter().map(|blob| (&blob.0, &blob.1)).collect();
    let mut repeats: HashMap<_, u32> = HashMap::new();
    let row = |id: &String| {
        let message =
            lenient_json::parse(by_id.get(id).filter(|bytes| bytes.starts_with(b"{"))?).ok()?;
        message["role"].as_str().filter(|role| *role != "system")?;
        let repeat = repeats.entry(id.clone()).and_modify(|count| *count += 1).or_default();
        Some((format!("{id} {repeat}"), pick_fields(&message, &["role", "content"])))
    };
    let cwd =
        field(WORKSPACE_FIELD).find_map(|bytes| folder(&String::from_utf8_lossy(bytes).into()));
    let head = json!({ "title": header["name"], "time": header["createdAt"], "model": header["lastUsedModel"], "cwd": cwd });
    Ok(RowExport { head, rows: earlier.chain(&current).filter_map(row).collect() })
}

/// A protobuf message's fields by number. A field that is a number has no bytes.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        let bytes = rest.split_off(..=rest.iter().position(|byte| *byte < 0x80)?)?;
        Some(bytes.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)))
    }
    std::iter::from_fn(move || {
        let tag = number(&mut rest)?;
        let length = match tag & 7 {
            0 => number(&mut rest).map(|_| 0)?,
            1 => 8,
            2 => number(&mut rest)?,
            5 => 4,
            _ => return None,
        };
        Some((tag >> 3, rest.split_off(..length)?))
    })
}
