//! Remembers how much of each source the server has. The server corrects any mistake, so the ledger
//! only saves work. A damaged one is replaced, and where nothing can be written it is kept in
//! memory.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use rookery_protocol::sync::{Position, StoredSource};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior};

use crate::discover::LocalSource;
use crate::enrollment::Enrollment;
use crate::error::{Result, io_problem};
use crate::files;

const SCHEMA: &str = "
    pragma journal_mode = wal;
    pragma synchronous = normal;
    pragma cache_size = -256;
    create table if not exists sources (
        key text primary key, generation integer, length integer, proof text,
        -- Set while the source is wholly shipped as it stands.
        fingerprint text,
        -- The proof of the log that `rows` describes.
        rows_proof text
    ) without rowid;
    create table if not exists rows (key text, id text, version text, primary key (key, id)) without rowid;
    select count(*) from sources";

pub struct Ledger {
    path: PathBuf,
    db: Connection,
}

pub struct LedgerEntry<'a> {
    pub key: &'a str,
    pub position: Position,
    pub fingerprint: Option<&'a str>,
    pub rows: Option<RowChanges>,
}

pub struct RowChanges {
    pub is_new_log: bool,
    /// By row id. `None` for one that is gone.
    pub versions: Vec<(String, Option<String>)>,
}

impl<'a> LedgerEntry<'a> {
    pub fn at(key: &'a str, position: Position) -> Self {
        Self { key, position, fingerprint: None, rows: None }
    }
}

impl Ledger {
    pub fn open(enrollment: &Enrollment) -> Result<Self> {
        let path = enrollment.state_file("ledger.db").unwrap_or_default();
        let _ = path.parent().map(files::create_folder);
        let prepared = |db: rusqlite::Result<Connection>| {
            let db = db?;
            db.busy_timeout(Duration::from_secs(10))?;
            db.execute_batch(SCHEMA).map(|()| db)
        };
        let db = prepared(Connection::open(&path)).or_else(|error: rusqlite::Error| {
            if matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)
            ) {
                ["db", "db-wal", "db-shm"].iter().for_each(|extension| {
                    drop(std::fs::remove_file(path.with_extension(extension)))
                });
            }
            prepared(Connection::open(&path))
        });
        let db = db
            .or_else(|_| prepared(Connection::open_in_memory()))
            .map_err(io_problem("open", &path))?;
        Ok(Self { path, db })
    }

    /// Whether the source is unchanged since it was wholly shipped.
    pub fn is_current(&self, found: &LocalSource) -> bool {
        let query =
            self.db.prepare_cached("select 1 from sources where key = ? and fingerprint = ?");
        query
            .and_then(|mut query| query.exists((&found.source.key, &found.snapshot.fingerprint)))
            .unwrap_or(false)
    }

    pub fn position(&self, key: &str) -> rusqlite::Result<Position> {
        let mut query = self
            .db
            .prepare_cached("select generation, length, proof from sources where key = ?")?;
        let position = query.query_row([key], |row| {
            Ok(Position {
                generation: row.get(0)?,
                length: row.get::<_, i64>(1)?.cast_unsigned(),
                proof: row.get(2)?,
            })
        });
        Ok(position.optional()?.unwrap_or_default())
    }

    /// The version of each row in the log that ends at `position`, if that is known.
    pub fn rows(
        &self,
        key: &str,
        position: &Position,
    ) -> rusqlite::Result<Option<HashMap<String, String>>> {
        let _one_view = self.db.unchecked_transaction()?;
        if !self
            .db
            .prepare_cached("select 1 from sources where key = ? and rows_proof = ?")?
            .exists((key, &position.proof))?
        {
            return Ok(None);
        }
        let mut query = self.db.prepare_cached("select id, version from rows where key = ?")?;
        query
            .query_map([key], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<rusqlite::Result<_>>()
            .map(Some)
    }

    /// Takes the server's positions, and returns whether any differed.
    pub fn reconcile(&mut self, stored: &[StoredSource]) -> Result<bool> {
        let before = self.db.total_changes();
        self.write(|tx| {
            let is_stored: HashSet<&str> =
                stored.iter().map(|source| source.key.as_str()).collect();
            let mut believed = tx.prepare("select key from sources where generation > 0")?;
            let believed: Vec<String> =
                believed.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
            let lost = believed
                .iter()
                .filter(|key| !is_stored.contains(key.as_str()))
                .map(|key| (key, Position::default()));
            let mut agrees = tx.prepare("select 1 from sources where key = ? and proof = ?")?;
            for (key, position) in
                stored.iter().map(|source| (&source.key, source.position.clone())).chain(lost)
            {
                if !agrees.exists((key, &position.proof))? {
                    record(tx, &LedgerEntry::at(key, position))?;
                }
            }
            Ok(())
        })?;
        Ok(self.db.total_changes() > before)
    }

    pub fn record(&mut self, entries: &[LedgerEntry]) -> Result<()> {
        self.write(|tx| entries.iter().try_for_each(|entry| record(tx, entry)))
    }

    fn write(&mut self, change: impl FnOnce(&Transaction) -> rusqlite::Result<()>) -> Result<()> {
        let tx = self.db.transaction_with_behavior(TransactionBehavior::Immediate);
        tx.and_then(|tx| change(&tx).and_then(|()| tx.commit()))
            .map_err(io_problem("write", &self.path))
    }
}

fn record(
    tx: &Transaction,
    LedgerEntry { key, position, fingerprint, rows }: &LedgerEntry,
) -> rusqlite::Result<()> {
    let Position { generation, length, proof } = position;
    tx.prepare_cached(
        "insert into sources values (?1, ?2, ?3, ?4, ?5, ?6) on conflict do update set
         generation = ?2, length = ?3, proof = ?4, fingerprint = ?5, rows_proof = coalesce(?6, rows_proof)",
    )?
    .execute((key, generation, length.cast_signed(), proof, fingerprint, rows.as_ref().map(|_| proof)))?;
    let Some(RowChanges { is_new_log, versions }) = rows else { return Ok(()) };
    if *is_new_log {
        tx.execute("delete from rows where key = ?", [key])?;
    }
    for (id, version) in versions {
        match version {
            Some(version) => tx
                .prepare_cached("insert or replace into rows values (?, ?, ?)")?
                .execute((key, id, version))?,
            None => tx
                .prepare_cached("delete from rows where key = ? and id = ?")?
                .execute((key, id))?,
        };
    }
    Ok(())
}
