//! A snapshot of the index, narrowed to one query's scope. Every query checks here whether it may
//! see a message.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Instant;

use tantivy::{DocId, Term};

use crate::cursor::Position;
use crate::error::Result;
use crate::storage::schema::{FIELDS, tool_hash};
use crate::storage::segment::{BlockRow, Segment, docs};
use crate::storage::snapshot::Snapshot;
use crate::{ScanBudget, Scope, SessionKey, Sessions};

/// A document of one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocAddress {
    pub segment_ord: u32,
    pub doc: DocId,
}

/// A session's index in [`ScopedIndex::sessions`].
pub type SessionOrd = u32;

/// How much of a block the filters on time, tool and outcome leave in scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Excluded,
    /// Each message must be checked.
    Partial(SessionOrd),
    /// Every message of an admitted kind.
    Full(SessionOrd),
}

/// Consecutive blocks with the same coverage, which usually make up a whole session.
#[derive(Clone, Copy)]
pub struct CoverageRun {
    pub coverage: Coverage,
    /// The run covers the documents from the previous run's end up to this one.
    pub end: DocId,
}

pub struct ScopedIndex<'a> {
    pub segments: Vec<ScopedSegment<'a>>,
    /// The sessions in scope that have at least one block which is not excluded.
    pub sessions: Vec<SessionKey>,
    deadline: Instant,
    pub cores: ScanBudget,
}

/// One segment of a [`ScopedIndex`].
pub struct ScopedSegment<'a> {
    pub segment: &'a Segment,
    /// For each block of the segment.
    pub coverage: Vec<Coverage>,
    coverage_runs: OnceLock<Vec<CoverageRun>>,
    scope: &'a Scope,
    kinds: u16,
    /// For each document, whether it has an admitted tool, if the scope names any.
    has_tool: Option<Vec<bool>>,
}

impl<'a> ScopedIndex<'a> {
    pub fn new(snapshot: &'a Snapshot, scope: &'a Scope) -> Result<Self> {
        let kinds = scope.kinds.iter().fold(0, |mask, &kind| mask | 1 << kind as u16);
        let mut sessions = Vec::new();
        let mut session_ords = HashMap::new();
        // A session's blocks mostly lie together, which saves most lookups.
        let mut last = None;
        let mut ordinal_of = |session: SessionKey| match last {
            Some((same, session_ord)) if same == session => session_ord,
            _ => {
                let session_ord = *session_ords.entry(session).or_insert_with(|| {
                    let admitted = match &scope.sessions {
                        Sessions::Only(listed) => listed.contains(&session),
                        Sessions::AllBut(listed) => !listed.contains(&session),
                    };
                    admitted.then(|| {
                        sessions.push(session);
                        sessions.len() as SessionOrd - 1
                    })
                });
                last.insert((session, session_ord)).1
            }
        };

        let mut segments = Vec::new();
        for segment in &snapshot.segments {
            let coverage = segment.table.blocks.iter().map(|row| {
                let overlaps = row.newest >= scope.time.start && row.oldest < scope.time.end;
                let has_wanted = row.kinds & kinds != 0 && (row.has_failure || !scope.only_failed);
                if !overlaps || !has_wanted || segment.reader.is_deleted(row.doc) {
                    return Coverage::Excluded;
                }
                let inside = scope.time.contains(&row.oldest) && scope.time.contains(&row.newest);
                let coverage = if inside && scope.tools.is_empty() && !scope.only_failed {
                    Coverage::Full
                } else {
                    Coverage::Partial
                };
                ordinal_of(row.name.session).map_or(Coverage::Excluded, coverage)
            });
            let has_tool = mark_tools(segment, &scope.tools)?;
            let coverage = coverage.collect();
            let coverage_runs = OnceLock::new();
            segments.push(ScopedSegment {
                segment,
                coverage,
                coverage_runs,
                scope,
                kinds,
                has_tool,
            });
        }
        Ok(Self { segments, sessions, deadline: scope.deadline, cores: scope.cores })
    }

    pub fn numbered_segments(&self) -> impl Iterator<Item = (u32, &ScopedSegment<'a>)> {
        (0..).zip(&self.segments)
    }

    pub fn segment_of(&self, address: DocAddress) -> &ScopedSegment<'a> {
        &self.segments[address.segment_ord as usize]
    }

    pub fn out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

impl ScopedSegment<'_> {
    pub fn is_in_scope(&self, doc: DocId) -> bool {
        self.session_if_in_scope(doc).is_some()
    }

    /// The message's session, if the message is in scope.
    #[inline(always)]
    pub fn session_if_in_scope(&self, doc: DocId) -> Option<SessionOrd> {
        self.session_if_covered(
            self.coverage[self.segment.table.block_of[doc as usize] as usize],
            doc,
        )
    }

    /// The same, for a caller that knows the coverage of the message's block.
    #[inline(always)]
    pub fn session_if_covered(&self, coverage: Coverage, doc: DocId) -> Option<SessionOrd> {
        if !self.admits_kind(self.segment.table.flags[doc as usize].kind()) {
            return None;
        }
        match coverage {
            Coverage::Excluded => None,
            Coverage::Full(session_ord) => Some(session_ord),
            Coverage::Partial(session_ord) => self.passes_filters(doc).then_some(session_ord),
        }
    }

    fn passes_filters(&self, doc: DocId) -> bool {
        (!self.scope.only_failed || self.segment.table.flags[doc as usize].is_failure())
            && self.has_tool.as_ref().is_none_or(|has| has[doc as usize])
            && self.scope.time.contains(&self.segment.times.get_val(doc))
    }

    #[inline]
    pub fn admits_kind(&self, kind: usize) -> bool {
        self.kinds & 1 << kind != 0
    }

    /// The runs in document order. Walking them beside a posting list saves a lookup for each
    /// entry.
    pub fn coverage_runs(&self) -> &[CoverageRun] {
        self.coverage_runs.get_or_init(|| {
            let mut coverage_runs: Vec<CoverageRun> = Vec::new();
            for (&end, &coverage) in self.segment.table.ends.iter().zip(&self.coverage) {
                match coverage_runs.last_mut() {
                    Some(last) if last.coverage == coverage => last.end = end,
                    _ => coverage_runs.push(CoverageRun { coverage, end }),
                }
            }
            coverage_runs
        })
    }

    /// A block's messages that are in scope.
    pub fn messages_of(&self, row: &BlockRow) -> impl Iterator<Item = DocId> {
        row.messages.clone().filter(|&doc| self.is_in_scope(doc))
    }

    /// Where a message begins in grep's order.
    pub fn position(&self, doc: DocId) -> Position {
        let segment = self.segment;
        let session = segment.row_of(doc).name.session;
        Position::new(segment.times.get_val(doc), session, segment.number(doc))
    }
}

fn mark_tools(segment: &Segment, tools: &[String]) -> Result<Option<Vec<bool>>> {
    if tools.is_empty() {
        return Ok(None);
    }
    let mut marks = vec![false; segment.table.flags.len()];
    for tool in tools {
        for doc in docs(segment.postings(&Term::from_field_u64(FIELDS.tool, tool_hash(tool)))?) {
            marks[doc as usize] = true;
        }
    }
    Ok(Some(marks))
}
