//! Other programs' SQLite databases, read in one snapshot and never written.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use serde_json::Value;

use super::opencode::io_error;
use super::store::Export;
use super::{Content, Search, Snapshot, lenient};

pub struct Database(Connection);

/// A session's id, and a text that changes whenever it does.
pub type Listed = (String, String, Option<Timestamp>);

/// What each database held when its files last had this fingerprint.
static LISTINGS: Mutex<BTreeMap<PathBuf, (String, Vec<Listed>)>> = Mutex::new(BTreeMap::new());

impl Database {
    pub fn open(path: &Path) -> io::Result<Self> {
        path.metadata()?;
        let connection = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )
        .map_err(io_error)?;
        connection
            .busy_timeout(Duration::from_millis(500))
            .and_then(|()| connection.execute_batch("begin"))
            .map_err(io_error)?;
        Ok(Self(connection))
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.rows("select name from sqlite_master where name = ?1", [name])
            .is_ok_and(|it| !it.is_empty())
    }

    /// Each as an object by column name.
    pub fn rows(&self, query: &str, parameters: impl Params) -> io::Result<Vec<Value>> {
        let mut statement = self.0.prepare_cached(query).map_err(io_error)?;
        let names: Vec<String> = statement.column_names().map(Into::into).collect();
        let cell = |cell: ValueRef| match cell {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
        };
        let row = |row: &rusqlite::Row| {
            names.iter().enumerate().map(|(at, name)| Ok((name, cell(row.get_ref(at)?)))).collect()
        };
        statement.query_map(parameters, row).and_then(Iterator::collect).map_err(io_error)
    }
}

/// The JSON in a cell; null if it holds none.
pub fn decoded(cell: &Value) -> Value {
    cell.as_str().and_then(|it| lenient::parse(it.as_bytes()).ok()).unwrap_or_default()
}

impl Search<'_> {
    pub(super) fn add_database(
        &mut self,
        path: &Path,
        list: fn(&Database) -> io::Result<Vec<Listed>>,
        read: fn(&Database, &str) -> io::Result<Export>,
    ) {
        let log = PathBuf::from(format!("{}-wal", path.display()));
        let files: Vec<Snapshot> = [path.into(), log]
            .into_iter()
            .filter_map(|it| Content::File(it).snapshot().ok())
            .collect();
        let Some(changed_at) = files.iter().map(|it| it.modified_at).max() else { return };
        let fingerprint: String = files.iter().map(|it| it.fingerprint.as_str()).collect();
        let mut listings = LISTINGS.lock().unwrap_or_else(PoisonError::into_inner);
        let known = listings.remove(path).filter(|it| it.0 == fingerprint).map(|it| Ok(it.1));
        let listed = match known.unwrap_or_else(|| list(&Database::open(path)?)) {
            Ok(listed) => listed,
            Err(cause) => return self.note(path, cause),
        };
        for (id, version, active_at) in
            listed.iter().filter(|it| rookery_protocol::presence::is_id(&it.0))
        {
            let snapshot = Snapshot {
                size: 0,
                modified_at: active_at.unwrap_or(changed_at),
                fingerprint: version.clone(),
                is_settled: true,
            };
            self.add_stored(path, id, Some(snapshot), move |path, id| {
                read(&Database::open(path)?, id)
            });
        }
        if files.iter().all(|it| it.is_settled) {
            listings.insert(path.into(), (fingerprint, listed));
        }
    }
}
