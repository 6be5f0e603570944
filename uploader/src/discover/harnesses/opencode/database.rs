//! Reads one session from an opencode database, in the tables of either major release.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::params;

use super::log::{self, Head, Row, Store, Table};
use super::tables::{Cells, Tables};
use crate::discover::content::{RowSink, Rows, Snapshot};
use crate::discover::lenient_json;

/// The columns that make a [`Row`]. None of them needs the data itself to be read.
const ROW: &str = "id, time_created, time_updated, octet_length(data)";
/// A row's time and its output file's differ by less than this.
const CLOCK_SLACK_MILLISECONDS: i64 = 60_000;
/// A session's own row lags behind its parts by less than this.
const LAG_MILLISECONDS: i64 = 86_400_000;

pub struct DatabaseSession {
    pub path: Arc<Path>,
    pub id: String,
    pub entry: SessionEntry,
    pub snapshot: Snapshot,
    /// The names of the files that hold its long outputs.
    pub outputs: BTreeSet<String>,
}

impl Rows for DatabaseSession {
    fn path(&self) -> &Path {
        &self.path
    }

    fn snapshot(&self) -> Snapshot {
        self.snapshot.clone()
    }

    fn export(&self, sink: &mut dyn RowSink) -> io::Result<()> {
        let tables = Tables::open(&self.path)?;
        let id = self.id.as_str();
        let upgraded = head(&tables, "session_v2", id)?;
        let is_upgraded = upgraded.is_some();
        // A session that was deleted since it was found stays on the server as it was.
        let head = upgraded.or(head(&tables, "session", id)?).ok_or(io::ErrorKind::NotFound)?;
        let mut messages = messages(&tables, id)?;
        // The first release may mirror its messages in the newer table, and the second copies them.
        if is_upgraded || messages.is_empty() {
            let copied_until = messages.iter().map(|message| message.created).max();
            let query = format!(
                "select {ROW}, type from known_session_message where session_id = ?1 and id not in
                (select id from known_message where session_id = ?1) order by seq, time_created, id"
            );
            let whole = |cells: Cells| Row { kind: cells.text(4), ..row(Table::Whole, &cells) };
            let newer = tables.select(&query, [id], whole)?;
            messages
                .extend(newer.into_iter().filter(|message| Some(message.created) > copied_until));
        }
        log::offer(&tables, &head, &messages, sink)
    }
}

impl Store for Tables {
    fn data(&self, row: &Row) -> io::Result<Vec<u8>> {
        let table = match row.table {
            Table::Message => "message",
            Table::Part => "part",
            Table::Whole => "session_message",
        };
        let query = format!("select data from known_{table} where id = ?1");
        Ok(self.select(&query, [&row.id], |row| row.bytes(0).to_vec())?.pop().unwrap_or_default())
    }
}

fn head(tables: &Tables, table: &str, id: &str) -> io::Result<Option<Head>> {
    let query = format!(
        "select directory, title, parent_id, fork_session_id, version, time_created, revert
        from known_{table} where id = ?1"
    );
    let mut heads = tables.select(&query, [id], |row| Head {
        id: id.into(),
        cwd: row.text(0),
        title: row.text(1),
        parent: row.text(2),
        forked_from: row.text(3),
        version: row.text(4),
        created: row.number(5),
        revert: serde_json::from_slice(row.bytes(6)).unwrap_or_default(),
    })?;
    Ok(heads.pop())
}

fn messages(tables: &Tables, id: &str) -> io::Result<Vec<Row>> {
    let mut parts: HashMap<String, Vec<Row>> = HashMap::new();
    let query = format!("select {ROW}, message_id from known_part where session_id = ?1");
    tables.select(&query, [id], |cells| {
        parts.entry(cells.text(4)).or_default().push(row(Table::Part, &cells));
    })?;
    let query =
        format!("select {ROW} from known_message where session_id = ?1 order by time_created, id");
    tables.select(&query, [id], |cells| {
        row(Table::Message, &cells).with_parts(parts.remove(&cells.text(0)).unwrap_or_default())
    })
}

fn row(table: Table, cells: &Cells) -> Row {
    let number = |column| cells.number(column).unwrap_or(0);
    Row {
        table,
        id: cells.text(0),
        created: number(1),
        stamp: format!("{} {}", number(2), number(3)),
        ..Row::default()
    }
}

/// The output files that the session's tool calls wrote since then. A file that is only mentioned
/// does not count.
pub fn outputs(
    tables: &Tables,
    id: &str,
    snapshot: &Snapshot,
    since: Timestamp,
) -> io::Result<Vec<String>> {
    let since = since.as_millisecond() - CLOCK_SLACK_MILLISECONDS;
    if snapshot.modified_at.as_millisecond() + LAG_MILLISECONDS < since {
        return Ok(Vec::new());
    }
    let query = ["part", "session_message"].map(|table| {
        format!(
            "select data from known_{table}
            where session_id = ?1 and time_updated >= ?2 and instr(data, '\"outputPath')"
        )
    });
    let names = tables.select(&query.join(" union all "), params![id, since], |row| {
        let data = lenient_json::parse(row.bytes(0)).unwrap_or_default();
        let calls = data["content"].as_array().into_iter().flatten().chain([&data]);
        let paths = calls.flat_map(|call| {
            [&call["state"]["metadata"]["outputPath"], &call["state"]["outputPaths"][0]]
        });
        let names = paths.filter_map(|path| Path::new(path.as_str()?).file_name()?.to_str());
        names.map(String::from).collect::<Vec<_>>()
    })?;
    Ok(names.concat())
}

/// What the session tables say of a session.
#[derive(Clone, PartialEq)]
pub struct SessionEntry {
    pub updated: i64,
    pub title: blake3::Hash,
    /// Rises with every change to the session, in releases that keep it.
    pub sequence: Option<i64>,
}
