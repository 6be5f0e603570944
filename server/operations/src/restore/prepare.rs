//! What a restore does before it loads the database: checks its target, and fills the object store.

use rookery_archive::objects;
use rookery_backup::backup_store::BackupStore;
use rookery_backup::snapshot::{Object, Snapshot};
use rookery_backup::{DamagedFiles, access, describe_damage, find_failures};
use rookery_common::error::Result;
use rookery_db::schema;
use rookery_protocol::Code;
use sqlx::PgConnection;

use super::Restore;

pub async fn require_empty_database(
    connection: &mut PgConnection,
    snapshot: &Snapshot,
) -> Result<()> {
    let refuse = |detail: &str, hint| Err(Code::Conflict.because(detail, hint).into());
    let version = schema::version(connection).await?;
    if version == 0 {
        return Ok(());
    }
    let database = sqlx::query!(
        r#"select exists (select from orgs) as "has_orgs!",
               exists (
                   select from pg_stat_activity where datname = current_database() and application_name = $1
               ) as "is_in_use!""#,
        rookery_db::APPLICATION,
    )
    .fetch_one(connection)
    .await?;
    let hint = "restore into a new database or data folder; nothing was changed";
    if database.has_orgs {
        refuse("the database has organizations", hint)
    } else if version > snapshot.schema {
        refuse("the database's schema is newer than the snapshot's", hint)
    } else if database.is_in_use {
        refuse("a server is using the database", "stop every server first")
    } else {
        Ok(())
    }
}

impl Restore {
    /// A restored server deletes the objects that its database does not name, so it must not take
    /// over the installation's former store by accident.
    pub(super) async fn require_unused_store(&self, snapshot: &Snapshot) -> Result<()> {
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

    /// Copies the notes of erasures and the access record, from the former store and the backup.
    pub(super) async fn copy_notes(&self, backup: &BackupStore, snapshot: &Snapshot) -> Result<()> {
        if let Some(former) = &self.former_store {
            if !former.instances().await?.contains(&snapshot.instance) {
                let detail = format!("{} was not this installation's object store", former.place);
                let hint = "give what `--objects` was, or `objects` in the former data folder";
                return Err(Code::NotFound.because(detail, hint).into());
            }
            former.copy_missing(objects::ERASURE_NOTES, &self.archive).await?;
            former.copy_missing(access::FOLDER, &self.archive).await?;
        }
        backup.restore_notes(&self.archive).await
    }

    /// Returns the names of the objects that the backup has lost.
    pub(super) async fn copy_objects(
        &self,
        backup: &BackupStore,
        objects: &[Object],
    ) -> Result<DamagedFiles> {
        let copy = async |object: &Object| {
            let name = object.name_in_archive();
            if object.check(self.archive.get(&name).await?).await?.is_some() {
                return Ok(true);
            }
            let Some(frame) = backup.object(object).await? else { return Ok(false) };
            self.archive.put(&name, frame).await.map(|()| true)
        };
        let lost = find_failures(objects, copy).await?;
        let damaged: DamagedFiles =
            lost.into_iter().map(|object| backup.object_name(object)).collect();
        if damaged.is_empty() || self.despite_damage {
            return Ok(damaged);
        }
        let hint = "choose another `--snapshot`, or go on without them with `--despite-damage`";
        Err(Code::Io.because(describe_damage(&damaged, "the backup"), hint).into())
    }
}
