//! Fills empty storage from a snapshot. The database gets all of it or nothing.

use rookery_protocol::Code;
use serde::Serialize;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};

use super::shelf::{Object, Shelf, Snapshot, too_new};
use super::{Damage, describe, failing, tables};
use crate::archive::Objects;
use crate::db::{self, Db, schema};
use crate::erasure::notes;
use crate::error::Result;
use crate::store::Store;

/// A new epoch has indexes rebuilt and devices ask again. Tickets skip those that devices have seen.
const START_ANEW: &str = "
    update instance set has_store = true, is_restored = true;
    update orgs set epoch = gen_random_uuid();
    update jobs set lease = null, lease_holder = null, lease_until = null;
    select setval('mail_tickets', greatest(nextval('mail_tickets'), (extract(epoch from now()) * 1000)::bigint))";

pub struct Restore {
    pub shelf: Shelf,
    pub snapshot: Option<String>,
    pub archive: Store,
    pub former_store: Option<Store>,
    pub reuse_objects: bool,
    pub despite_damage: bool,
}

#[derive(Serialize)]
pub struct Restored {
    pub snapshot: String,
    pub objects: u64,
    /// Erasures, redactions and deleted organizations that the snapshot did not have.
    pub erasures: u64,
    pub damaged: Damage,
}

impl Restore {
    pub async fn run(self, options: PgConnectOptions) -> Result<Restored> {
        let (name, snapshot) = self.shelf.snapshot(self.snapshot.as_deref()).await?;
        if snapshot.schema > schema::newest() {
            return Err(too_new(&name));
        }
        let mut connection = db::maintenance(options.clone()).await?;
        require_empty(&mut connection, &snapshot).await?;
        self.require_own_store(&snapshot).await?;
        self.gather_notes(&snapshot).await?;
        let objects = self.shelf.objects_of(&snapshot).await?;
        let damaged = self.copy_back(&objects).await?;
        self.archive.mark_for(snapshot.instance).await?;

        schema::migrate(&mut connection, Some(snapshot.schema)).await?;
        let mut tx = connection.begin_with("begin; set local statement_timeout = 0").await?;
        tables::load(&mut tx, &self.shelf, &snapshot).await?;
        sqlx::raw_sql(START_ANEW).execute(&mut *tx).await?;
        tx.commit().await?;
        connection.close().await?;

        let db = Db::open(options).await?;
        let erasures = notes::apply_if_restored(&db, &Objects::new(self.archive, &db).await?).await;
        db.close().await;
        let objects = (objects.len() - damaged.len()) as u64;
        Ok(Restored { snapshot: name, objects, erasures: erasures?, damaged })
    }

    /// A restored server sweeps away the objects that its database does not name.
    async fn require_own_store(&self, snapshot: &Snapshot) -> Result<()> {
        self.archive.try_writing().await?;
        if self.reuse_objects || !self.archive.instances().await?.contains(&snapshot.instance) {
            return Ok(());
        }
        let detail = format!(
            "{} is this installation's object store, and would lose all that is newer than the snapshot",
            self.archive.place
        );
        let hint = "give an empty `--objects`; or, if its database is gone for good, add `--reuse-objects`";
        Err(Code::Conflict.because(detail, hint).into())
    }

    async fn gather_notes(&self, snapshot: &Snapshot) -> Result<()> {
        if let Some(former) = &self.former_store {
            if !former.instances().await?.contains(&snapshot.instance) {
                let detail = format!("{} was not this installation's object store", former.place);
                let hint = "give what `--objects` was, or `objects` in the former data folder";
                return Err(Code::NotFound.because(detail, hint).into());
            }
            notes::copy(former, &self.archive).await?;
        }
        notes::copy(&self.shelf.0, &self.archive).await
    }

    async fn copy_back(&self, objects: &[Object]) -> Result<Damage> {
        let copy = async |object: &Object| {
            let name = object.name_in_archive();
            if object.read(&self.archive, &name).await?.is_some() {
                return Ok(true);
            }
            let frame = object.read(&self.shelf.0, &object.name_on_shelf()).await?;
            let Some(frame) = frame else { return Ok(false) };
            self.archive.put(&name, frame).await.map(|()| true)
        };
        let lost = failing(objects, copy).await?;
        let damaged: Damage = lost.into_iter().map(Object::name_on_shelf).collect();
        if damaged.is_empty() || self.despite_damage {
            return Ok(damaged);
        }
        let hint = "choose another `--snapshot`, or go on without them with `--despite-damage`";
        Err(Code::Io.because(describe(&damaged, "the backup"), hint).into())
    }
}

async fn require_empty(connection: &mut PgConnection, snapshot: &Snapshot) -> Result<()> {
    let refuse = |detail: &str, hint| Err(Code::Conflict.because(detail, hint).into());
    let version = schema::version(connection).await?;
    if version == 0 {
        return Ok(());
    }
    let query = sqlx::query_as(
        "select exists (select from orgs),
             exists (select from pg_stat_activity where datname = current_database() and application_name = $1)",
    );
    let (has_orgs, is_served) = query.bind(db::APPLICATION).fetch_one(connection).await?;
    let hint = "restore into a new database or data folder; nothing was changed";
    if has_orgs {
        refuse("the database has organizations", hint)
    } else if version > snapshot.schema {
        refuse("the database's schema is newer than the snapshot's", hint)
    } else if is_served {
        refuse("a server is using the database", "stop every server first")
    } else {
        Ok(())
    }
}
