//! Adds a snapshot to a backup, while servers keep working.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use jiff::Timestamp;
use rookery_protocol::Code;
use serde::Serialize;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use uuid::Uuid;

use super::shelf::{FORMAT, Object, Shelf, Snapshot};
use super::{Damage, failing, tables};
use crate::db::{self, schema};
use crate::erasure::notes;
use crate::error::Result;
use crate::store::Store;

const MOST_TRIES: usize = 20;
const OBJECTS_IN_A_PART: usize = 100_000;

#[derive(Serialize)]
pub struct Made {
    pub snapshot: String,
    pub objects: u64,
    pub copied: u64,
    /// In the object store, and so not in the backup.
    pub damaged: Damage,
}

pub async fn make(
    options: PgConnectOptions,
    archive: &Store,
    shelf: &Shelf,
    keep: Option<NonZeroUsize>,
) -> Result<Made> {
    let mut connection = db::maintenance(options).await?;
    let instance = claim(&mut connection, archive, shelf).await?;
    let held = shelf.files().await?.into_iter().collect();
    let mut maker = Maker { archive, shelf, instance, held, copied: 0, missed: HashSet::new() };
    for _ in 0..MOST_TRIES {
        let Some(made) = maker.attempt(&mut connection).await? else { continue };
        if !made.damaged.is_empty() {
            return Ok(made);
        }
        if let Some(keep) = keep {
            prune(shelf, keep).await?;
        }
        let record = sqlx::query("update instance set backed_up_at = now()");
        record.execute(&mut connection).await?;
        return Ok(made);
    }
    let hint = "run it again when the erasure or redaction under way has finished";
    Err(Code::Conflict.because("objects kept being replaced during the backup", hint).into())
}

/// One backup at a time, and one installation to a place, or pruning would delete another's files.
async fn claim(connection: &mut PgConnection, archive: &Store, shelf: &Shelf) -> Result<Uuid> {
    let refuse = |detail: String, hint| Err(Code::Conflict.because(detail, hint).into());
    match schema::version(connection).await? {
        0 => return refuse("the database is empty".into(), "check `--data` and DATABASE_URL"),
        version if version > schema::newest() => {
            return refuse(
                "the database was written by a newer Rookery".into(),
                "use that version",
            );
        }
        _ => {}
    }
    let query = sqlx::query_as("select id, has_store, pg_try_advisory_lock(3, 0) from instance");
    let (instance, has_store, is_alone): (Uuid, bool, bool) = query.fetch_one(connection).await?;
    if !is_alone {
        return refuse("another backup is running".into(), "wait for it");
    }
    if has_store && !archive.instances().await?.contains(&instance) {
        let detail = format!("{} is not the database's object store", archive.place);
        return refuse(detail, "give the server's own `--objects`");
    }
    if shelf.0.place == archive.place {
        return refuse("that is the object store itself".into(), "back up to another place");
    }
    shelf.0.try_writing().await?;
    let users = shelf.0.instances().await?;
    let is_foreign = match users.as_slice() {
        [] => !shelf.files().await?.is_empty(),
        users => users != [instance],
    };
    if is_foreign {
        let detail = format!("{} holds other files, or another installation's", shelf.0.place);
        return refuse(detail, "choose an empty place");
    }
    shelf.0.mark_for(instance).await?;
    Ok(instance)
}

struct Maker<'a> {
    archive: &'a Store,
    shelf: &'a Shelf,
    instance: Uuid,
    held: HashSet<String>,
    copied: u64,
    /// Unreadable in an earlier attempt.
    missed: HashSet<String>,
}

impl Maker<'_> {
    /// `None` if an object has gone since the moment chosen, as an erasure makes it. One that a
    /// later moment still names is damaged.
    async fn attempt(&mut self, connection: &mut PgConnection) -> Result<Option<Made>> {
        let begin = "begin isolation level repeatable read read only;
            set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0";
        let (mut tx, made_at) = (connection.begin_with(begin).await?, Timestamp::now());
        let named = sqlx::query_as(
            "select org_id, object, length from chunks where object is not null order by created_at, object",
        );
        let objects: Vec<Object> = named.fetch_all(&mut *tx).await?;
        let damaged = self.copy_new(&objects).await?;
        if !damaged.iter().all(|name| self.missed.contains(name)) {
            self.missed.extend(damaged);
            return Ok(None);
        }
        let mut snapshot = Snapshot {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            schema: schema::version(&mut tx).await?,
            instance: self.instance,
            made_at,
            tables: tables::dump(&mut tx, self.shelf, &self.held).await?,
            sequences: tables::sequences(&mut tx).await?,
            objects: Vec::new(),
        };
        tx.commit().await?;
        for some in objects.chunks(OBJECTS_IN_A_PART) {
            let lines: String = some.iter().map(Object::line).collect();
            snapshot.objects.push(self.shelf.put_part(lines.as_bytes(), &self.held).await?);
        }
        notes::copy(self.archive, &self.shelf.0).await?;
        let snapshot = self.shelf.add(&snapshot).await?;
        Ok(Some(Made { snapshot, objects: objects.len() as u64, copied: self.copied, damaged }))
    }

    async fn copy_new(&mut self, objects: &[Object]) -> Result<Damage> {
        let new: Vec<_> =
            objects.iter().filter(|it| self.held.insert(it.name_on_shelf())).collect();
        let copy = async |object: &Object| {
            let frame = object.read(self.archive, &object.name_in_archive()).await?;
            let Some(frame) = frame else { return Ok(false) };
            self.shelf.0.put(&object.name_on_shelf(), frame).await.map(|()| true)
        };
        let failed = failing(new.iter().copied(), copy).await?;
        self.copied += (new.len() - failed.len()) as u64;
        for object in &failed {
            self.held.remove(&object.name_on_shelf());
        }
        Ok(failed.iter().map(|object| object.name_in_archive()).collect())
    }
}

/// Snapshots go first, so that none is left without its files.
async fn prune(shelf: &Shelf, keep: NonZeroUsize) -> Result<()> {
    let all = shelf.snapshots().await?;
    let (old, kept) = all.split_at(all.len().saturating_sub(keep.get()));
    let mut needed = HashSet::new();
    for name in kept {
        let (_, snapshot) = shelf.snapshot(Some(name)).await?;
        needed.extend(snapshot.parts().map(|part| part.name()));
        needed.extend(shelf.objects_of(&snapshot).await?.iter().map(Object::name_on_shelf));
    }
    for name in old {
        shelf.remove(name).await?;
    }
    let files = shelf.files().await?;
    let delete = async |name: &String| shelf.0.delete(name).await.map(|()| true);
    failing(files.iter().filter(|name| !needed.contains(*name)), delete).await.map(drop)
}
