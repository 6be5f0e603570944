//! A device's home folder, which is what `~` stands for in the policy's rules.

use rookery_common::error::Result;
use rookery_common::ids::DeviceId;
use rookery_db::TenantTx;

/// The device's row is locked only if the folder has changed.
pub async fn save(tx: &mut TenantTx, device: DeviceId, home: &str) -> Result<()> {
    sqlx::query!("update devices set home = $2 where id = $1 and home <> $2", device.0, home)
        .execute(tx.conn())
        .await?;
    Ok(())
}
