//! Adds and removes blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use rookery_transcript::block::Block;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, NoMergePolicy};
use tantivy::{IndexWriter, Term};

use super::schema::FIELDS;
use super::segment::{BlockIdentity, Serial};
use super::segment_builder::SegmentBuilder;
use super::snapshot::SharedIndex;
use crate::error::{IndexError, Result};
use crate::{BlockKey, Progress, SessionKey};

/// A segment is written out at this size.
const MAX_BUILDER_BYTES: usize = 80 << 20;

/// The one writer of an index. It indexes on the caller's thread, so no queue can grow; only merges
/// run in the background. Dropping it discards what was not committed.
pub struct Writer {
    shared: Arc<SharedIndex>,
    segments: IndexWriter,
    builder: Option<SegmentBuilder>,
    /// Every block, with uncommitted changes applied.
    blocks: BTreeMap<(SessionKey, BlockKey), Serial>,
    next_serial: Serial,
    /// Deletes wait for the commit, because the blocks may still be in the unwritten segment.
    removed: Vec<Serial>,
    /// A write stopped half way, so a commit would claim progress for blocks that are missing.
    failed: bool,
}

impl Writer {
    pub(crate) fn open(shared: Arc<SharedIndex>) -> Result<Self> {
        let segments = lock(&shared)?;
        segments.set_merge_policy(Box::new(merge_policy()));
        // Moves past the last commit's opstamp. A running merge would treat a delete with that
        // opstamp as already committed.
        segments.run([])?;
        let snapshot = shared.reload()?;
        let mut blocks = BTreeMap::new();
        let mut next_serial = Serial(0);
        for segment in &snapshot.segments {
            for row in &segment.table.blocks {
                next_serial = next_serial.max(row.name.serial.next());
                if !segment.reader.is_deleted(row.doc) {
                    blocks.insert((row.name.session, row.name.key), row.name.serial);
                }
            }
        }
        let removed = Vec::new();
        Ok(Self { shared, segments, builder: None, blocks, next_serial, removed, failed: false })
    }

    /// A session's blocks in ascending order, with uncommitted changes applied.
    pub fn blocks_of(&self, session: SessionKey) -> Result<Vec<BlockKey>> {
        let all = (session, BlockKey(0))..=(session, BlockKey(u64::MAX));
        Ok(self.blocks.range(all).map(|(&(_, key), _)| key).collect())
    }

    /// Does nothing if the session has that block already.
    pub fn add(&mut self, session: SessionKey, key: BlockKey, encoded: Vec<u8>) -> Result<()> {
        if self.blocks.contains_key(&(session, key)) {
            return Ok(());
        }
        let block = Block::decode(&encoded).map_err(IndexError::BadBlock)?;
        self.throttled(|writer| {
            // A huge block gets a segment to itself.
            writer.make_room(3 * block.text().len())?;
            let name = BlockIdentity { session, key, serial: writer.next_serial };
            writer.next_serial = name.serial.next();
            writer.builder.get_or_insert_default().add(name, &block, encoded);
            drop(block);
            writer.blocks.insert((session, key), name.serial);
            writer.make_room(0)
        })
    }

    /// Does nothing if the session has no such block.
    pub fn remove(&mut self, session: SessionKey, key: BlockKey) -> Result<()> {
        self.removed.extend(self.blocks.remove(&(session, key)));
        Ok(())
    }

    /// Publishes every change at once. Queries that begin after it returns see them.
    ///
    /// Each commit ends a segment, and small segments are merged again and again, so a backfill
    /// should commit only every thousand blocks or so.
    pub fn commit(&mut self, progress: Progress) -> Result<()> {
        let payload = serde_json::to_string(&progress).map_err(std::io::Error::from)?;
        self.throttled(|writer| {
            writer.finish_segment()?;
            for serial in writer.removed.drain(..) {
                writer.segments.delete_term(Term::from_field_u64(FIELDS.serial, serial.0));
            }
            let mut commit = writer.segments.prepare_commit()?;
            commit.set_payload(&payload);
            commit.commit()?;
            writer.shared.reload().map(drop)
        })
    }

    /// Waits for merges and shows their results to readers. It does not commit.
    pub fn close(self) -> Result<()> {
        drop(self.builder);
        self.segments.wait_merging_threads()?;
        self.shared.reload().map(drop)
    }

    /// Closes, and rewrites each segment that holds removed blocks, so that their text leaves the
    /// disk. It does not commit.
    pub fn close_and_purge(self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        self.close()?;
        let mut segments = lock(&shared)?;
        segments.set_merge_policy(Box::new(NoMergePolicy));
        for meta in shared.index.searchable_segment_metas()? {
            if meta.has_deletes() {
                segments.merge(&[meta.id()]).wait()?;
            }
        }
        segments.garbage_collect_files().wait()?;
        segments.wait_merging_threads()?;
        shared.reload().map(drop)
    }

    fn throttled(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if std::mem::replace(&mut self.failed, true) {
            return Err(IndexError::WriterFailed);
        }
        write(self)?;
        self.failed = false;
        Ok(())
    }

    fn make_room(&mut self, bytes: usize) -> Result<()> {
        match &self.builder {
            Some(builder) if builder.bytes() + bytes > MAX_BUILDER_BYTES => self.finish_segment(),
            _ => Ok(()),
        }
    }

    fn finish_segment(&mut self) -> Result<()> {
        if let Some(builder) = self.builder.take() {
            let segment = self.segments.new_segment();
            self.segments.add_segment(builder.write(&segment)?)?;
        }
        Ok(())
    }
}

fn lock(shared: &SharedIndex) -> Result<IndexWriter> {
    let options = IndexWriterOptions::builder().num_merge_threads(2).build();
    Ok(shared.index.writer_with_options(options)?)
}

/// The levels are wide, so that a backfill is rarely rewritten. The lowest is small, so that the
/// tiny segments of live appends merge among themselves.
fn merge_policy() -> LogMergePolicy {
    let mut policy = LogMergePolicy::default();
    policy.set_min_layer_size(200);
    policy.set_level_log_size(2.0);
    policy.set_min_num_segments(10);
    policy
}
