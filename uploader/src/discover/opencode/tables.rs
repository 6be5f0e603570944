//! One read-only snapshot of a database.
//!
//! The same file holds credentials and share secrets, so only the columns named here can be read.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};

use super::io_error;

const BUSY_TIMEOUT: Duration = Duration::from_millis(500);
const SESSION_COLUMNS: &str =
    "id parent_id fork_session_id directory title version time_created time_updated";
const READABLE: &[(&str, &str)] = &[
    ("session", SESSION_COLUMNS),
    ("session_v2", SESSION_COLUMNS),
    ("message", "id session_id time_created time_updated data"),
    ("part", "id message_id session_id time_created time_updated data"),
    ("session_message", "id session_id type seq time_created time_updated data"),
    ("event_sequence", "aggregate_id seq"),
];

pub struct Tables {
    connection: Connection,
    /// A `with` clause that gives each table the same shape in every release, as `known_TABLE`.
    shapes: String,
}

impl Tables {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::connect(path).map_err(io_error)
    }

    fn connect(path: &Path) -> rusqlite::Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch("begin")?;
        let shapes = READABLE.iter().map(|(table, columns)| shape(&connection, table, columns));
        let shapes = format!("with {}", shapes.collect::<rusqlite::Result<Vec<_>>>()?.join(", "));
        Ok(Self { connection, shapes })
    }

    pub fn select<T>(
        &self,
        query: &str,
        parameters: impl Params,
        mut read: impl FnMut(Cells) -> T,
    ) -> io::Result<Vec<T>> {
        let query = format!("{} {query}", self.shapes);
        let mut statement = self.connection.prepare_cached(&query).map_err(io_error)?;
        let rows = statement.query_map(parameters, |row| Ok(read(Cells(row))));
        rows.and_then(Iterator::collect).map_err(io_error)
    }
}

/// A missing column reads as null, and a missing table as empty.
fn shape(connection: &Connection, table: &str, columns: &str) -> rusqlite::Result<String> {
    let mut names = connection.prepare_cached("select name from pragma_table_info(?1)")?;
    let present: HashSet<String> =
        names.query_map([table], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let columns: Vec<_> = columns
        .split(' ')
        .map(|name| if present.contains(name) { name.into() } else { format!("null as {name}") })
        .collect();
    let rows = if present.is_empty() { "where false".into() } else { format!("from {table}") };
    Ok(format!("known_{table} as not materialized (select {} {rows})", columns.join(", ")))
}

/// A row, in which a value of the wrong type reads as empty.
pub struct Cells<'a>(&'a rusqlite::Row<'a>);

impl Cells<'_> {
    pub fn bytes(&self, column: usize) -> &[u8] {
        match self.0.get_ref(column) {
            Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => bytes,
            _ => &[],
        }
    }

    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(self.bytes(column)).into_owned()
    }

    pub fn number(&self, column: usize) -> Option<i64> {
        match self.0.get_ref(column) {
            Ok(ValueRef::Integer(number)) => Some(number),
            Ok(ValueRef::Real(number)) => Some(number as i64),
            _ => None,
        }
    }
}
