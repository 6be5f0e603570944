//! Deletes a whole organization. Each server drops its index when it finds the row gone.

use rookery_accounts::org_deletion;
use rookery_archive::Objects;
use rookery_backup::access::record;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;

use super::notes::{self, Note};
use super::request;

pub async fn delete(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    // With the wrong object store, this fails before anything is deleted.
    objects.store().await?;
    let mut tx = request::begin(db, org).await?;
    sqlx::raw_sql("set local statement_timeout = 0").execute(tx.conn()).await?;
    // Mail and sessions refer to devices without cascading, so they go before the devices do.
    rookery_bus::org_deletion::delete_mail(&mut tx).await?;
    rookery_sessions::erase::organization(&mut tx).await?;
    org_deletion::delete(&mut tx).await?;
    tx.commit().await?;
    remove_objects(db, objects, org).await
}

/// Removes the objects that an interrupted deletion left, or that an upload wrote just after one.
pub async fn sweep(db: &Db, objects: &Objects) -> Result<()> {
    let mut outcome = Ok(());
    for org in org_deletion::pending(db).await? {
        outcome = outcome.and(sweep_one(db, objects, org).await);
    }
    outcome
}

async fn sweep_one(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    remove_objects(db, objects, org).await?;
    org_deletion::forget_if_old(db, org).await
}

async fn remove_objects(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    Note::Organization.write(objects, org, org.0).await?;
    let store = objects.store().await?;
    for name in store.names(&org.to_string()).await? {
        store.delete(&name).await?;
    }
    record::delete_all(db, objects, org).await?;
    notes::delete_all(store, org).await
}
