//! Decides which segments to merge. A large segment is sealed: it is never merged with another, so
//! erasing a session rewrites a bounded amount, and a copy of the index seldom changes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tantivy::index::{SegmentId, SegmentMeta};
use tantivy::indexer::{LogMergePolicy, MergeCandidate, MergePolicy};

use super::directory::segment_files;

/// No merge makes a larger segment. One of half this size is sealed.
pub const MAX_SEGMENT_BYTES: u64 = 128 << 20;

/// Past this many sizes, most are of segments that have been merged away.
const MAX_REMEMBERED: usize = 10_000;

#[derive(Debug)]
pub struct SealingMergePolicy {
    folder: PathBuf,
    max_bytes: u64,
    levels: LogMergePolicy,
    /// In bytes. The policy is asked several times for each commit.
    sizes: Mutex<HashMap<SegmentId, u64>>,
}

impl SealingMergePolicy {
    pub fn new(folder: PathBuf, max_bytes: u64) -> Self {
        // The levels are wide, so that a backfill is rarely rewritten. The lowest is small, so that
        // the tiny segments of live appends merge among themselves.
        let mut levels = LogMergePolicy::default();
        levels.set_min_layer_size(200);
        levels.set_level_log_size(2.0);
        levels.set_min_num_segments(10);
        Self { folder, max_bytes, levels, sizes: Mutex::default() }
    }

    fn bytes(&self, segment: &SegmentMeta) -> u64 {
        let files = segment_files(segment);
        files.filter_map(|file| self.folder.join(file).metadata().ok()).map(|file| file.len()).sum()
    }
}

impl MergePolicy for SealingMergePolicy {
    fn compute_merge_candidates(&self, segments: &[SegmentMeta]) -> Vec<MergeCandidate> {
        let mut sizes = self.sizes.lock().unwrap_or_else(PoisonError::into_inner);
        if sizes.len() > MAX_REMEMBERED {
            sizes.clear();
        }
        let mut bytes =
            |meta: &SegmentMeta| *sizes.entry(meta.id()).or_insert_with(|| self.bytes(meta));
        let (sealed, open): (Vec<_>, Vec<_>) =
            segments.iter().cloned().partition(|segment| bytes(segment) >= self.max_bytes / 2);
        let mostly_removed = sealed.iter().filter(|meta| meta.num_deleted_docs() > meta.num_docs());
        let mut merges = Vec::from_iter(mostly_removed.map(|meta| vec![meta.id()]));
        for MergeCandidate(level) in self.levels.compute_merge_candidates(&open) {
            let mut groups: Vec<(u64, Vec<_>)> = Vec::new();
            for segment in open.iter().filter(|segment| level.contains(&segment.id())) {
                let bytes = bytes(segment);
                match groups.last_mut().filter(|(total, _)| total + bytes <= self.max_bytes) {
                    Some((total, group)) => {
                        *total += bytes;
                        group.push(segment.id());
                    }
                    None => groups.push((bytes, vec![segment.id()])),
                }
            }
            merges.extend(groups.into_iter().map(|(_, ids)| ids).filter(|ids| ids.len() > 1));
        }
        merges.into_iter().map(MergeCandidate).collect()
    }
}
