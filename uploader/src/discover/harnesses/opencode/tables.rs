//! One read-only snapshot of a database.
//!
//! The same file holds credentials and share secrets, so only the columns named here can be read.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use rusqlite::Params;
use rusqlite::types::ValueRef;

use crate::discover::sqlite::Sqlite;

const SESSION_COLUMNS: &str =
    "id parent_id fork_session_id directory title version time_created time_updated revert";
const READABLE: &[(&str, &str)] = &[
    ("session", SESSION_COLUMNS),
    ("session_v2", SESSION_COLUMNS),
    ("message", "id session_id time_created time_updated data"),
    ("part", "id message_id session_id time_created time_updated data"),
    ("session_message", "id session_id type seq time_created time_updated data"),
    ("event_sequence", "aggregate_id seq"),
];

pub struct Tables {
    database: Sqlite,
    /// A `with` clause that gives each table the same shape in every release, as `known_TABLE`.
    shapes: String,
}

impl Tables {
    pub fn open(path: &Path) -> io::Result<Self> {
        let database = Sqlite::open(path)?;
        let shapes = READABLE.iter().map(|(table, columns)| shape(&database, table, columns));
        let shapes = format!("with {}", shapes.collect::<io::Result<Vec<_>>>()?.join(", "));
        Ok(Self { database, shapes })
    }

    pub fn select<T>(
        &self,
        query: &str,
        parameters: impl Params,
        mut read: impl FnMut(Cells) -> T,
    ) -> io::Result<Vec<T>> {
        let query = format!("{} {query}", self.shapes);
        self.database.select(&query, parameters, |row| Ok(read(Cells(row))))
    }
}

/// A missing column reads as null, and a missing table as empty.
fn shape(database: &Sqlite, table: &str, columns: &str) -> io::Result<String> {
    let names =
        database.select("select name from pragma_table_info(?1)", [table], |row| row.get(0))?;
    let present: HashSet<String> = names.into_iter().collect();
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
