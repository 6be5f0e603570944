//! Transcripts that the server writes itself.

use super::chunks::{Chunk, Frame, compress};
use crate::db::TenantTx;
use crate::error::Result;
use crate::ids::{DeviceId, SessionId};
use crate::queue::{self, Priority};

pub async fn write(
    tx: &mut TenantTx,
    device: DeviceId,
    session: SessionId,
    name: &str,
    bytes: &[u8],
) -> Result<()> {
    let insert = sqlx::query_scalar(
        "insert into sources (device_id, key, session_id, role, path, generation, length, modified_at)
         values ($1, gen_random_uuid(), $2, 'transcript', $3, 1, $4, now()) returning id",
    );
    let source = insert
        .bind(device)
        .bind(session)
        .bind(name)
        .bind(bytes.len() as i64)
        .fetch_one(tx.conn())
        .await?;
    Chunk {
        source,
        generation: 1,
        range: 0..bytes.len() as u64,
        frame: Frame::Resting(compress(bytes)?),
    }
    .insert(tx)
    .await?;
    queue::request_parse(tx, session, Priority::Live).await
}
