//! Changes archived bytes in place. Lengths and offsets stay, so devices notice nothing.

use rookery_common::error::Result;
use rookery_common::ids::ObjectId;
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_APPEND_BYTES;

use crate::chunks::{Chunk, Frame, compress};
use crate::{Objects, Reader};

/// The next chunks, up to one that ends a line, and where they start.
pub async fn next_lines(
    reader: &mut Reader,
    tx: &mut TenantTx,
    objects: &Objects,
) -> Result<Option<(u64, Vec<u8>)>> {
    let start = reader.range.start;
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\n") && bytes.len() < MAX_APPEND_BYTES {
        let Some(chunk) = reader.next(tx, objects).await? else { break };
        bytes.extend_from_slice(&chunk);
    }
    Ok((!bytes.is_empty()).then_some((start, bytes)))
}

/// Puts `bytes` in the place of the chunks that [`next_lines`] read at `start`. Returns their
/// objects, to be deleted after the commit.
pub async fn replace(
    reader: &Reader,
    tx: &mut TenantTx,
    objects: &Objects,
    start: u64,
    bytes: Vec<u8>,
) -> Result<Vec<ObjectId>> {
    let &Reader { source, generation, .. } = reader;
    let range = start..start + bytes.len() as u64;
    let frame = tokio::task::spawn_blocking(move || compress(&bytes)).await??;
    // Always an object, so that a compaction which read the old chunks finds them gone.
    let frame = Frame::Object { bytes: frame.len(), id: objects.put(tx.org(), frame).await? };
    sqlx::query!("select from sources where id = $1 for no key update", source.0)
        .execute(tx.conn())
        .await?;
    let removed = sqlx::query!(
        "delete from chunks
         where source_id = $1 and generation = $2 and start >= $3 and start + length <= $4
         returning length, object",
        source.0,
        generation,
        range.start.cast_signed(),
        range.end.cast_signed(),
    )
    .fetch_all(tx.conn())
    .await?;
    if removed.iter().map(|chunk| chunk.length as u64).sum::<u64>() != range.end - range.start {
        return Err(Code::Unavailable
            .because("the chunks were tidied meanwhile", "try again")
            .into());
    }
    Chunk { source, generation, range, frame }.insert(tx).await?;
    Ok(removed.into_iter().filter_map(|chunk| chunk.object).collect())
}
