//! Sends what a file has beyond the server's position. If the file no longer starts with what was
//! shipped, all of it is sent as a new generation.

use std::collections::HashMap;
use std::io::{self, Read};
use std::time::Duration;

use blake3::{Hash, Hasher};
use jiff::Timestamp;
use rookery_protocol::SourceRole;

use super::appender::Appender;
use super::chunker::Chunker;
use super::{ReadResult, proof};
use crate::discover::{Content, LocalSource};
use crate::error::Result;
use crate::gate::{Chunk, NotSent};

/// A file that has not changed for this long is not expected to finish its last line.
pub const QUIET_PERIOD: Duration = Duration::from_secs(60);
/// Hashing a larger file from its start on every append would be too slow.
const MIN_CHECKPOINT_BYTES: u64 = 16 * 1024 * 1024;
const EDGE_BYTES: u64 = 64 * 1024;
const MAX_CHECKPOINTS: usize = 64;

/// For each large live file, by source key: the hash so far, and a hash of the bytes at both ends.
/// While the ends are unchanged, the file is assumed only to have grown. It is checked whole once
/// it is quiet.
#[derive(Default)]
pub struct HashCheckpoints(HashMap<String, (Hasher, Hash)>);

pub fn read(
    mut appender: Appender,
    checkpoints: &mut HashCheckpoints,
    key: &[u8; 32],
) -> Result<ReadResult, NotSent> {
    let LocalSource { source, content, snapshot, .. } = appender.found;
    content.verify_compressed(snapshot.size)?;
    // The age is measured again, because the file may have been written since it was found.
    let age = content.snapshot()?.modified_at.duration_until(Timestamp::now());
    let is_quiet = age.unsigned_abs() >= QUIET_PERIOD;
    let is_final = is_quiet
        || source.key.starts_with(rookery_protocol::sync::IMPORTED_KEY_PREFIX)
        || source.role != SourceRole::Transcript
        || !matches!(content, Content::File(_));
    let open_at = |offset| {
        content.open_at(offset).map(|input| Chunker::new(input, source.role.syntax(), is_final))
    };

    let shipped = appender.position.length;
    let checkpoint = checkpoints.0.remove(&source.key).filter(|(hasher, ends)| {
        !is_final
            && proof(hasher) == appender.position.proof
            && edges(content, shipped).is_ok_and(|now| now == *ends)
    });
    let is_checked_whole = checkpoint.is_none();
    let (mut chunker, mut hasher) = match checkpoint {
        Some((hasher, _)) => {
            let mut chunker = open_at(shipped - EDGE_BYTES)?;
            chunker.skip(EDGE_BYTES, |_| {})?;
            (chunker, hasher)
        }
        None => {
            let mut chunker = open_at(0)?;
            let mut hasher = Hasher::new_keyed(key);
            chunker.skip(shipped, |bytes| _ = hasher.update(bytes))?;
            (chunker, hasher)
        }
    };
    if appender.position.generation > 0 && proof(&hasher) != appender.position.proof {
        chunker = open_at(0)?;
        hasher.reset();
        appender.start_over();
    }
    while let Some(chunk) = chunker.next()? {
        hasher.update(&chunk.window[chunk.body.clone()]);
        appender.put(chunk, proof(&hasher))?;
    }
    // An emptied file is a rewrite too.
    if appender.is_starting_over() {
        appender.put(Chunk { window: Vec::new(), body: 0..0 }, proof(&hasher))?;
    }
    if !is_final && hasher.count() >= MIN_CHECKPOINT_BYTES && checkpoints.0.len() < MAX_CHECKPOINTS
    {
        let ends = edges(content, hasher.count())?;
        checkpoints.0.insert(source.key.clone(), (hasher, ends));
    }
    Ok(appender.close(is_checked_whole && !chunker.has_unfinished_line()))
}

fn edges(content: &Content, length: u64) -> io::Result<Hash> {
    let mut hasher = Hasher::new();
    for offset in [0, length.saturating_sub(EDGE_BYTES)] {
        hasher.update_reader(content.open_at(offset)?.take(EDGE_BYTES))?;
    }
    Ok(hasher.finalize())
}
