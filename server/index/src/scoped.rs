//! A snapshot of the index, narrowed to one query's scope. Every query checks here whether it may
//! see a message. Nothing is worked out for a segment until a query reaches it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tantivy::postings::SegmentPostings;
use tantivy::{DocId, Term};

use crate::cursor::Position;
use crate::error::Result;
use crate::storage::schema::{FIELDS, tool_hash};
use crate::storage::segment::{BlockRow, Segment, docs};
use crate::storage::snapshot::Snapshot;
use crate::{Scope, SessionKey, SessionSet};

/// A scope is narrow in a segment that has this many blocks for each of its sessions.
const NARROW_RATIO: u64 = 8;

/// A document of one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocAddress {
    pub segment_ord: u32,
    pub doc: DocId,
}

/// How much of a block the filters on time, tool and outcome leave in scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// Each message must be checked.
    Partial,
    /// Every message of an admitted kind.
    Full,
}

/// Consecutive blocks in scope with the same coverage, which usually make up a whole session.
pub struct BlockRun {
    pub session: SessionKey,
    pub coverage: Coverage,
    /// Indexes into the segment's table.
    pub blocks: Range<u32>,
    pub messages: Range<DocId>,
}

pub struct ScopedIndex<'a> {
    /// The one with the newest message is first.
    pub segments: Vec<ScopedSegment<'a>>,
    pub scope: &'a Scope,
}

/// One segment of a [`ScopedIndex`].
pub struct ScopedSegment<'a> {
    pub segment: &'a Segment,
    scope: &'a Scope,
    sessions: Arc<SessionSet>,
    kinds: u16,
    /// The messages of each tool that the scope names.
    tools: Vec<SegmentPostings>,
    has_tool: OnceLock<Vec<bool>>,
    runs: OnceLock<Vec<BlockRun>>,
    scope_bits: OnceLock<Vec<u64>>,
}

impl<'a> ScopedIndex<'a> {
    pub fn new(snapshot: &'a Snapshot, scope: &'a Scope) -> Result<Self> {
        let kinds = scope.kinds.iter().fold(0, |mask, &kind| mask | 1 << kind as u16);
        let term = |tool: &String| Term::from_field_u64(FIELDS.tool, tool_hash(tool));
        let mut segments = Vec::new();
        for segment in &snapshot.segments {
            if segment.table.newest >= scope.time.start && segment.table.oldest < scope.time.end {
                let tools = scope.tools.iter().map(|tool| segment.postings(&term(tool)));
                segments.push(ScopedSegment {
                    segment,
                    scope,
                    sessions: Arc::clone(&scope.sessions),
                    kinds,
                    tools: tools.collect::<Result<_>>()?,
                    has_tool: OnceLock::new(),
                    runs: OnceLock::new(),
                    scope_bits: OnceLock::new(),
                });
            }
        }
        segments.sort_by_key(|scoped| std::cmp::Reverse(scoped.segment.table.newest));
        Ok(Self { segments, scope })
    }

    /// The same addresses, with only these of the sessions in scope.
    pub fn narrowed(&self, sessions: &SessionSet) -> Self {
        let sessions = Arc::new(sessions & &self.scope.sessions);
        let segments = self.segments.iter().map(|scoped| ScopedSegment {
            sessions: Arc::clone(&sessions),
            tools: scoped.tools.clone(),
            has_tool: scoped.has_tool.clone(),
            runs: OnceLock::new(),
            scope_bits: OnceLock::new(),
            ..*scoped
        });
        Self { segments: segments.collect(), scope: self.scope }
    }

    pub fn numbered_segments(&self) -> impl Iterator<Item = (u32, &ScopedSegment<'a>)> {
        (0..).zip(&self.segments)
    }

    pub fn segment_of(&self, address: DocAddress) -> &ScopedSegment<'a> {
        &self.segments[address.segment_ord as usize]
    }

    pub fn out_of_time(&self) -> bool {
        Instant::now() >= self.scope.deadline
    }
}

impl ScopedSegment<'_> {
    /// `None` if none of the block's messages is in scope.
    #[inline]
    pub fn coverage(&self, row: &BlockRow) -> Option<Coverage> {
        self.sessions.contains(row.name.session).then(|| self.coverage_of_admitted(row))?
    }

    /// The same, for a block whose session is in scope.
    #[inline]
    fn coverage_of_admitted(&self, row: &BlockRow) -> Option<Coverage> {
        let Scope { time, tools, only_failed, .. } = self.scope;
        let is_reached = row.newest >= time.start
            && row.oldest < time.end
            && row.kinds & self.kinds != 0
            && (row.has_failure || !only_failed)
            && !self.segment.reader.is_deleted(row.doc);
        let is_inside = time.contains(&row.oldest) && time.contains(&row.newest);
        let is_full = is_inside && tools.is_empty() && !only_failed;
        is_reached.then_some(if is_full { Coverage::Full } else { Coverage::Partial })
    }

    pub fn is_in_scope(&self, doc: DocId) -> bool {
        self.coverage(self.segment.row_of(doc)).is_some_and(|coverage| self.admits(coverage, doc))
    }

    /// The same, for a caller that knows the coverage of the message's block.
    #[inline(always)]
    pub fn admits(&self, coverage: Coverage, doc: DocId) -> bool {
        self.admits_kind(self.segment.table.docs[doc as usize].flags.kind())
            && (coverage == Coverage::Full || self.passes_filters(doc))
    }

    fn passes_filters(&self, doc: DocId) -> bool {
        (!self.scope.only_failed || self.segment.table.docs[doc as usize].flags.is_failure())
            && (self.tools.is_empty() || self.has_tool()[doc as usize])
            && self.scope.time.contains(&self.segment.times.get_val(doc))
    }

    fn has_tool(&self) -> &[bool] {
        self.has_tool.get_or_init(|| {
            let mut marks = vec![false; self.segment.table.docs.len()];
            self.tools.iter().cloned().flat_map(docs).for_each(|doc| marks[doc as usize] = true);
            marks
        })
    }

    #[inline]
    pub fn admits_kind(&self, kind: usize) -> bool {
        self.kinds & 1 << kind != 0
    }

    /// How many of the scope's sessions have a block here.
    pub fn count_sessions(&self) -> u64 {
        self.segment.table.sessions.count_shared(&self.sessions)
    }

    /// Whether so few of its sessions are in scope that a query had better start from their blocks.
    pub fn is_narrow(&self) -> bool {
        self.count_sessions() * NARROW_RATIO < self.segment.table.blocks.len() as u64
    }

    /// Whether so much of it is in scope that [`Self::scope_bits`] repay their making.
    pub fn is_wide(&self) -> bool {
        self.scope_bits.get().is_some()
            || self.tools.is_empty() && !self.scope.only_failed && !self.is_narrow()
    }

    /// One bit for each document, which is set if it is a message in scope, whatever its kind.
    pub fn scope_bits(&self) -> &[u64] {
        self.scope_bits.get_or_init(|| {
            let mut marks = vec![0; self.segment.table.docs.len().div_ceil(64)];
            for BlockRun { messages, coverage, .. } in self.runs() {
                for word in messages.start / 64..messages.end.div_ceil(64) {
                    let from = |doc: DocId| u64::MAX.unbounded_shl(doc.saturating_sub(word * 64));
                    marks[word as usize] |= from(messages.start) & !from(messages.end);
                }
                if *coverage == Coverage::Partial {
                    for doc in messages.clone().filter(|&doc| !self.passes_filters(doc)) {
                        marks[doc as usize / 64] &= !(1 << (doc % 64));
                    }
                }
            }
            marks
        })
    }

    /// Whether its runs have been worked out, and there are none.
    pub fn is_known_empty(&self) -> bool {
        self.runs.get().is_some_and(Vec::is_empty)
    }

    /// All that is in scope, in document order. Walking the runs beside a posting list saves a
    /// lookup for each entry.
    pub fn runs(&self) -> &[BlockRun] {
        self.runs.get_or_init(|| {
            let table = &self.segment.table;
            let mut blocks = table.blocks_of_all(&(&table.sessions & &self.sessions));
            // Sessions mostly lie in the order of their ids, which this sort is quick for.
            blocks.sort();
            self.runs_of(blocks)
        })
    }

    fn runs_of(&self, blocks: Vec<u32>) -> Vec<BlockRun> {
        let mut runs = Vec::<BlockRun>::with_capacity(blocks.len());
        for block in blocks {
            let row = &self.segment.table.blocks[block as usize];
            let Some(coverage) = self.coverage_of_admitted(row) else { continue };
            let session = row.name.session;
            match runs.last_mut() {
                Some(run)
                    if (run.session, run.coverage) == (session, coverage)
                        && (run.blocks.end, run.messages.end) == (block, row.messages.start) =>
                {
                    run.blocks.end += 1;
                    run.messages.end = row.messages.end;
                }
                _ => runs.push(BlockRun {
                    session,
                    coverage,
                    blocks: block..block + 1,
                    messages: row.messages.clone(),
                }),
            }
        }
        runs
    }

    /// A block's messages that are in scope.
    pub fn messages_of(&self, row: &BlockRow) -> impl Iterator<Item = DocId> {
        let coverage = self.coverage(row);
        row.messages.clone().filter(move |&doc| coverage.is_some_and(|own| self.admits(own, doc)))
    }

    /// Where a message begins in grep's order.
    pub fn position(&self, doc: DocId) -> Position {
        let segment = self.segment;
        let session = segment.row_of(doc).name.session;
        Position::new(segment.times.get_val(doc), session, segment.number(doc))
    }
}
