//! Marks the turns that a rewind took back, and keeps them out of the session's digest.

use std::ops::Range;

use rookery_common::error::Result;
use rookery_common::ids::SourceId;
use rookery_db::TenantTx;
use rookery_history::blocks::BlockWriter;
use rookery_transcript::block::Entry;
use rookery_transcript::{Digest, Key};

/// Marks the messages, up to number `last`, whose records start in these stretches of the source.
pub async fn mark(
    tx: &mut TenantTx,
    blocks: &mut BlockWriter,
    last: u32,
    (source, generation): (SourceId, i32),
    stretches: Vec<Range<u64>>,
) -> Result<()> {
    let stretches = merged(stretches);
    for number in 1..=last {
        let Some((entry, text)) = blocks.get(tx, number).await? else { continue };
        let origin = entry.origin;
        let next = stretches.partition_point(|bytes| bytes.end <= origin.record.offset);
        if (origin.source, origin.generation) == (source.0, generation.cast_unsigned())
            && stretches.get(next).is_some_and(|bytes| bytes.contains(&origin.record.offset))
            && !entry.superseded
        {
            let entry = Entry { superseded: true, ..entry.clone() };
            let text = text.to_owned();
            blocks.put(tx, entry, text).await?;
        }
    }
    Ok(())
}

/// Takes the intent and the last reply again, from those of these messages that still stand.
pub async fn update_digest(
    tx: &mut TenantTx,
    blocks: &mut BlockWriter,
    numbers: Vec<(u32, Key)>,
    digest: &mut Digest,
) -> Result<()> {
    digest.forget_speech();
    for (number, key) in numbers {
        let message = blocks.get(tx, number).await?;
        if let Some((entry, text)) = message.filter(|(entry, _)| !entry.superseded && !entry.copied)
        {
            digest.observe_speech(key, entry.kind, entry.tool.is_some(), text);
        }
    }
    Ok(())
}

/// In order, and with those that overlap made one.
fn merged(mut stretches: Vec<Range<u64>>) -> Vec<Range<u64>> {
    stretches.sort_by_key(|bytes| bytes.start);
    stretches.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    stretches
}
