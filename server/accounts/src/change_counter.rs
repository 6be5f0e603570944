//! The counter in an organization's row that tells search indexes how much has changed.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::{Db, TenantTx};

/// `NOTIFY` channel: the organization in the payload has changed.
pub const CHANNEL: &str = "rookery_index";

/// Returns the new value. The row stays locked until the commit, so values commit in order.
pub async fn increment(tx: &mut TenantTx) -> Result<i64> {
    let raised = sqlx::query!(
        "update orgs set counter = counter + 1 where id = current_org()
         returning counter, pg_notify($1, id::text)::text as notified",
        CHANNEL,
    );
    Ok(raised.fetch_one(tx.conn()).await?.counter)
}

/// Tells every index that a purge is due at the present counter, and returns that.
pub async fn request_purge(tx: &mut TenantTx) -> Result<i64> {
    let demand = sqlx::query_scalar!(
        "update orgs set purge_counter = counter where id = current_org() returning counter"
    );
    Ok(demand.fetch_one(tx.conn()).await?)
}

/// Makes every server rebuild this organization's index.
pub async fn start_new_epoch(db: &Db, org: OrgId) -> Result<()> {
    sqlx::query!(
        "update orgs set epoch = gen_random_uuid() where id = $1 returning pg_notify($2, id::text)",
        org.0,
        CHANNEL,
    )
    .execute(db.outside_tenants())
    .await?;
    Ok(())
}
