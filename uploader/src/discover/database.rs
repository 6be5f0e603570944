//! A harness's database as JSON rows, and each of its sessions as a source.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rusqlite::Params;
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::sqlite::{Sqlite, beside};
use super::store::Export;
use super::{Content, Search, Snapshot, lenient};

pub struct Database(pub Sqlite);

/// A session's id, and a text that changes whenever it does.
pub type Listed = (String, String, Option<Timestamp>);

/// What each database held when its files last had this fingerprint.
static LISTINGS: Mutex<BTreeMap<PathBuf, (String, Vec<Listed>)>> = Mutex::new(BTreeMap::new());

impl Database {
    pub fn open(path: &Path) -> io::Result<Self> {
        Sqlite::open(path).map(Self)
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.rows("select name from sqlite_master where name = ?1", [name])
            .is_ok_and(|it| !it.is_empty())
    }

    /// Each as an object by column name.
    pub fn rows(&self, query: &str, parameters: impl Params) -> io::Result<Vec<Value>> {
        let cell = |cell: ValueRef| match cell {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
        };
        self.0.select(query, parameters, |row| {
            let names = row.as_ref().column_names().enumerate();
            names.map(|(at, name)| Ok((name, cell(row.get_ref(at)?)))).collect()
        })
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
        let files: Vec<Snapshot> = [path.into(), beside(path, "-wal")]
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
