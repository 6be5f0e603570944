//! Deletes an organization's row, and remembers its id until its objects are gone too.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::{Db, TenantTx};

/// Deletes the transaction's organization, and with it every row that refers to it.
pub async fn delete(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("delete from orgs where id = current_org()").execute(tx.conn()).await?;
    sqlx::query!("insert into deleted_orgs (id) values (current_org()) on conflict do nothing")
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// The deleted organizations that may still have objects.
pub async fn pending(db: &Db) -> Result<Vec<OrgId>> {
    Ok(sqlx::query_scalar!("select id from deleted_orgs").fetch_all(db.outside_tenants()).await?)
}

/// Forgets the id once so much time has passed that no upload can still be writing an object.
pub async fn forget_if_old(db: &Db, org: OrgId) -> Result<()> {
    sqlx::query!(
        "delete from deleted_orgs where id = $1 and deleted_at < now() - interval '10 minutes'",
        org.0,
    )
    .execute(db.outside_tenants())
    .await?;
    Ok(())
}
