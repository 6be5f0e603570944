//! Deleting an organization whole. Each server drops its index when it finds the row gone.

use rookery_archive::Objects;
use rookery_backup::access::record;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;

use super::notes::{self, Note};

/// Sessions and messages name devices without cascading, so they go before the rest does.
const DELETE_ROWS: &str = "
    set local statement_timeout = 0;
    delete from mail where org_id = current_org();
    delete from sessions where org_id = current_org();
    delete from orgs where id = current_org();
    insert into deleted_orgs (id) values (current_org()) on conflict do nothing";

pub async fn delete(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    objects.store().await?;
    let mut tx = super::begin(db, org).await?;
    sqlx::raw_sql(DELETE_ROWS).execute(tx.conn()).await?;
    tx.commit().await?;
    remove_objects(db, objects, org).await
}

/// Finishes what a deletion that was cut off left, and what an upload wrote just after it.
pub async fn sweep(db: &Db, objects: &Objects) -> Result<()> {
    let deleted = sqlx::query_scalar("select id from deleted_orgs");
    let mut outcome = Ok(());
    for org in deleted.fetch_all(db.outside_tenants()).await? {
        outcome = outcome.and(sweep_one(db, objects, org).await);
    }
    outcome
}

async fn sweep_one(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    remove_objects(db, objects, org).await?;
    let forget = sqlx::query(
        "delete from deleted_orgs where id = $1 and deleted_at < now() - interval '10 minutes'",
    );
    forget.bind(org).execute(db.outside_tenants()).await?;
    Ok(())
}

async fn remove_objects(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    Note::Organization.leave(objects, org, org.0).await?;
    let store = objects.store().await?;
    for name in store.names(&org.to_string()).await? {
        store.delete(&name).await?;
    }
    record::forget(db, objects, org).await?;
    notes::forget(store, org).await
}
