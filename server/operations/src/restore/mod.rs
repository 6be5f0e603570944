//! Fills empty storage from a snapshot. The database gets all of it or nothing.

pub mod replay;

use rookery_accounts::SigningKey;
use rookery_archive::store::Store;
use rookery_archive::{Objects, objects};
use rookery_backup::access::{self, keys, record, review};
use rookery_backup::backup_store::{BackupStore, too_new};
use rookery_backup::encryption::Identities;
use rookery_backup::snapshot::{Object, Snapshot};
use rookery_backup::{Damage, describe, failing, tables};
use rookery_common::error::Result;
use rookery_db::{Db, Endpoint, Time, schema};
use rookery_protocol::Code;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::postgres::PgConnectOptions;

use crate::erase::notes;

/// A new epoch has indexes rebuilt and devices ask again. Tickets skip those that devices have seen.
const START_ANEW: &str = "
    update instance set has_store = true, is_restored = true;
    update orgs set epoch = gen_random_uuid();
    update jobs set lease = null, lease_holder = null, lease_until = null;
    select setval('mail_tickets', greatest(nextval('mail_tickets'), (extract(epoch from now()) * 1000)::bigint))";

pub struct Restore {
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
    /// People, devices, rules and audiences that had changed since the snapshot.
    pub access_changes: u64,
    /// The organizations that stay closed until their access is reviewed.
    pub closed: Vec<String>,
    /// Set if the key by which devices know the server was lost, and this one replaces it.
    pub new_server_key: Option<String>,
    pub damaged: Damage,
}

impl Restore {
    pub async fn run(
        self,
        options: PgConnectOptions,
        place: Store,
        identities: Identities,
        snapshot: Option<&str>,
    ) -> Result<Restored> {
        let (shelf, name, snapshot) = BackupStore::for_reading(place, identities, snapshot).await?;
        if snapshot.schema > schema::newest() {
            return Err(too_new(&name));
        }
        let mut connection = Endpoint::probe(options.clone()).await?.maintenance().await?;
        let mut tx = connection.begin().await?;
        require_empty(&mut tx, &snapshot).await?;
        tx.commit().await?;
        self.require_own_store(&snapshot).await?;
        self.gather_notes(&shelf, &snapshot).await?;
        let objects = shelf.objects_of(&snapshot).await?;
        let damaged = self.copy_back(&shelf, &objects).await?;
        self.archive.mark_for(snapshot.instance).await?;

        let mut tx = connection.begin().await?;
        schema::migrate(&mut tx, Some(snapshot.schema)).await?;
        tables::load(&mut tx, &shelf, &snapshot).await?;
        sqlx::raw_sql(START_ANEW).execute(&mut *tx).await?;
        let backed_up = sqlx::query("update instance set backed_up_at = $1");
        backed_up.bind(Time(snapshot.made_at)).execute(&mut *tx).await?;
        schema::migrate(&mut tx, None).await?;
        replay::demand(&mut tx, snapshot.made_at, snapshot.schema).await?;
        tx.commit().await?;
        connection.close().await?;

        let db = Db::open(options).await?;
        let finish = async {
            let archive = Objects::new(self.archive, &db).await?;
            let replayed = finish_if_restored(&db, &archive).await?;
            let were_keys_lost = keys::are_lost(&db).await?;
            let key = SigningKey::load(&db).await?;
            keys::save(&db, &archive).await?;
            let closed = review::closed(&db).await?;
            Ok(Restored {
                snapshot: name,
                objects: (objects.len() - damaged.len()) as u64,
                erasures: replayed.erasures,
                access_changes: replayed.access_changes,
                closed: closed.into_iter().map(|(_, slug)| slug).collect(),
                new_server_key: were_keys_lost.then(|| key.public_key()),
                damaged,
            })
        };
        let restored = finish.await;
        db.close().await;
        restored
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

    async fn gather_notes(&self, shelf: &BackupStore, snapshot: &Snapshot) -> Result<()> {
        if let Some(former) = &self.former_store {
            if !former.instances().await?.contains(&snapshot.instance) {
                let detail = format!("{} was not this installation's object store", former.place);
                let hint = "give what `--objects` was, or `objects` in the former data folder";
                return Err(Code::NotFound.because(detail, hint).into());
            }
            former.copy_missing(objects::ERASURE_NOTES, &self.archive).await?;
            former.copy_missing(access::FOLDER, &self.archive).await?;
        }
        shelf.restore_notes(&self.archive).await
    }

    async fn copy_back(&self, shelf: &BackupStore, objects: &[Object]) -> Result<Damage> {
        let copy = async |object: &Object| {
            let name = object.name_in_archive();
            if object.check(self.archive.get(&name).await?).await?.is_some() {
                return Ok(true);
            }
            let Some(frame) = shelf.object(object).await? else { return Ok(false) };
            self.archive.put(&name, frame).await.map(|()| true)
        };
        let lost = failing(objects, copy).await?;
        let damaged: Damage = lost.into_iter().map(|object| shelf.object_name(object)).collect();
        if damaged.is_empty() || self.despite_damage {
            return Ok(damaged);
        }
        let hint = "choose another `--snapshot`, or go on without them with `--despite-damage`";
        Err(Code::Io.because(describe(&damaged, "the backup"), hint).into())
    }
}

#[derive(Default)]
pub struct Replayed {
    erasures: u64,
    access_changes: u64,
}

/// Applies what has happened since the snapshot. A server does it too, in case a restore was cut off.
pub async fn finish_if_restored(db: &Db, objects: &Objects) -> Result<Replayed> {
    let is_restored = sqlx::query_scalar("select is_restored from instance");
    if !is_restored.fetch_one(db.outside_tenants()).await? {
        return Ok(Replayed::default());
    }
    // Access comes first, since it brings back the people whose sessions were erased.
    let access_changes = replay::run(db, objects).await?;
    let erasures = notes::apply_unknown(db, objects).await?;
    sqlx::query("update instance set is_restored = false").execute(db.outside_tenants()).await?;
    record::flush_all(db, objects).await?;
    Ok(Replayed { erasures, access_changes })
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
    let (has_orgs, is_served) = query.bind(rookery_db::APPLICATION).fetch_one(connection).await?;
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
