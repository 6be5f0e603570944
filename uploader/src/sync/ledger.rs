//! Which files were wholly shipped as they now stand. It only saves reading them again, so a lost
//! or damaged ledger is replaced by an empty one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rookery_protocol::sync::Position;
use rusqlite::Connection;

use crate::discover::Found;
use crate::enrollment::Enrollment;
use crate::{Result, home, io_problem};

pub struct Ledger {
    path: PathBuf,
    db: Connection,
    /// The file's fingerprint and the position's proof, by source key.
    shipped: HashMap<String, (String, String)>,
}

impl Ledger {
    pub fn open(enrollment: &Enrollment) -> Result<Self> {
        let path = enrollment.state_file("ledger.db")?;
        path.parent().map(home::create_folder).transpose()?;
        let afresh = |_| {
            let _ = std::fs::remove_file(&path);
            Self::load(&path)
        };
        Self::load(&path).or_else(afresh).map_err(io_problem("open", &path))
    }

    fn load(path: &Path) -> rusqlite::Result<Self> {
        let db = Connection::open(path)?;
        db.execute_batch(
            "pragma synchronous = off;
             create table if not exists shipped (key text primary key, fingerprint text, proof text) without rowid",
        )?;
        let shipped = db
            .prepare("select key, fingerprint, proof from shipped")?
            .query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
            .collect::<rusqlite::Result<_>>()?;
        Ok(Self { path: path.into(), db, shipped })
    }

    /// Whether the file is unchanged since it was shipped, and the server still holds just that.
    pub fn is_current(&self, found: &Found, held: Option<&Position>) -> bool {
        self.shipped.get(&found.source.key).is_some_and(|(fingerprint, proof)| {
            *fingerprint == found.snapshot.fingerprint && proof == held.map_or("", |it| &it.proof)
        })
    }

    pub fn record(&mut self, whole: &[(&Found, Position)]) -> Result<()> {
        let mut record = || {
            let tx = self.db.transaction()?;
            for (found, position) in whole {
                if found.snapshot.is_settled {
                    let row = (&found.source.key, &found.snapshot.fingerprint, &position.proof);
                    tx.prepare_cached("insert or replace into shipped values (?, ?, ?)")?
                        .execute(row)?;
                }
            }
            tx.commit()
        };
        record().map_err(io_problem("write", &self.path))
    }
}
