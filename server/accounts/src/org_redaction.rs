//! The columns of an organization's row that redactions write.

use rookery_common::error::Result;
use rookery_common::ids::random;
use rookery_db::TenantTx;

/// Tells uploads that the masks which they read earlier are out of date.
pub async fn raise_mask_counter(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("update orgs set mask_counter = mask_counter + 1 where id = current_org()")
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Records which version of the built-in redaction rules applies to the organization's history.
/// Returns false if it already had that version or a newer one.
pub async fn raise_rules_version(tx: &mut TenantTx, version: i32) -> Result<bool> {
    let raised = sqlx::query!(
        "update orgs set rules_version = $1 where id = current_org() and rules_version < $1",
        version,
    );
    Ok(raised.execute(tx.conn()).await?.rows_affected() > 0)
}

/// Raises the change counter by a random amount. Clients see the counter, and its rise would
/// otherwise tell how many sessions held a masked text.
pub async fn obscure_change_counter(tx: &mut TenantTx) -> Result<()> {
    let amount = i64::from(u16::from_le_bytes(random()?));
    sqlx::query!("update orgs set counter = counter + $1 where id = current_org()", amount)
        .execute(tx.conn())
        .await?;
    Ok(())
}
