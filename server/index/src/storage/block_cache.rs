//! A cache of decompressed blocks. Every grep begins with the newest blocks, and decompressing one
//! costs several times as much as searching it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rookery_transcript::block::{Block, Entry, TARGET_TEXT_BYTES};
use tantivy::DocId;

use crate::error::Result;

/// For all organizations together. A long scan does not push out what is used often.
const MAX_BYTES: usize = 128 << 20;

static BLOCKS: LazyLock<Cache<(u64, DocId), Arc<Block>, BySize>> =
    LazyLock::new(|| Cache::with_weighter(MAX_BYTES / TARGET_TEXT_BYTES, MAX_BYTES as u64, BySize));

#[derive(Clone)]
struct BySize;

impl<Key> Weighter<Key, Arc<Block>> for BySize {
    fn weight(&self, _: &Key, block: &Arc<Block>) -> u64 {
        (block.text().len() + block.ranges().count() * 2 * size_of::<Entry>()) as u64
    }
}

/// One segment's share of the cache. Dropping it evicts its blocks,
/// so that purged text leaves memory too.
pub struct BlockCache(u64);

impl Default for BlockCache {
    fn default() -> Self {
        static SEGMENTS: AtomicU64 = AtomicU64::new(0);
        Self(SEGMENTS.fetch_add(1, Relaxed))
    }
}

impl BlockCache {
    pub fn get_or(&self, doc: DocId, read: impl FnOnce() -> Result<Block>) -> Result<Arc<Block>> {
        BLOCKS.get_or_insert_with(&(self.0, doc), || read().map(Arc::new))
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        BLOCKS.retain(|&(segment, _), _| segment != self.0);
    }
}
