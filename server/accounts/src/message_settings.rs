//! Stores a device's settings for messages between agents. The bus decides who may change them.

use rookery_common::error::Result;
use rookery_common::ids::DeviceId;
use rookery_db::TenantTx;
use rookery_protocol::bus::control::DeviceSettings;

pub async fn store(tx: &mut TenantTx, device: DeviceId, settings: &DeviceSettings) -> Result<()> {
    sqlx::query!(
        "update devices set approve_messages = $2, wake = $3, cloud = $4 where id = $1",
        device.0,
        settings.approve_messages as _,
        settings.wake,
        settings.cloud,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
