//! Removes the mail of an organization that is being deleted.

use rookery_common::error::Result;
use rookery_db::TenantTx;

pub async fn delete_mail(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("delete from mail where org_id = current_org()").execute(tx.conn()).await?;
    Ok(())
}
