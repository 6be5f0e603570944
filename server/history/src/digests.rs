//! Stores a session's summary and the order of its messages.

use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

use crate::summary::Summary;

/// With no `reading_order`, the stored order stays.
pub async fn save(
    tx: &mut TenantTx,
    session: SessionId,
    summary: &Summary,
    last_number: u32,
    reading_order: Option<&[u32]>,
) -> Result<()> {
    let order: Option<Vec<i32>> =
        reading_order.map(|order| order.iter().map(|number| number.cast_signed()).collect());
    sqlx::query!(
        "insert into digests (session_id, summary, last_number, reading_order)
         values ($1, $2, $3, coalesce($4::integer[], '{}'))
         on conflict (session_id) do update set
             summary = $2, last_number = $3, reading_order = coalesce($4, digests.reading_order)",
        session.0,
        serde_json::to_string(summary).map_err(Error::internal)?,
        last_number.cast_signed(),
        order.as_deref(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
