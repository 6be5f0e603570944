//! Transcripts that the server writes itself.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::TenantTx;
use rookery_limits::priority::Priority;

use crate::chunks::{Chunk, Frame, compress};

/// Archives the bytes as a new transcript of the session, and queues it to be parsed.
pub async fn write(
    tx: &mut TenantTx,
    device: DeviceId,
    session: SessionId,
    name: &str,
    bytes: &[u8],
) -> Result<()> {
    let source = sqlx::query_scalar!(
        "insert into sources (device_id, key, session_id, role, path, generation, length, modified_at)
         values ($1, gen_random_uuid(), $2, 'transcript', $3, 1, $4, now())
         returning id",
        device.0,
        session.0,
        name,
        bytes.len() as i64,
    )
        .fetch_one(tx.conn())
        .await?;
    Chunk {
        source,
        generation: 1,
        range: 0..bytes.len() as u64,
        frame: Frame::Inline(compress(bytes)?),
    }
    .insert(tx)
    .await?;
    rookery_jobs::request_parse(tx, session, Priority::Live).await
}
