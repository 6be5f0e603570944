//! A snapshot as one scope sees it. Every query asks here whether it may touch a message.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Instant;

use tantivy::{DocId, Term};

use crate::cursor::Position;
use crate::error::Result;
use crate::storage::layout::{FIELDS, tool_hash};
use crate::storage::segment::{BlockRow, Segment, docs};
use crate::storage::snapshot::Snapshot;
use crate::{Cores, Scope, SessionKey, Sessions};

/// A document of one snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub part: u32,
    pub doc: DocId,
}

/// A session's place in [`View::sessions`].
pub type Slot = u32;

/// How much of a block its time range and the tool filter leave in scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Nothing,
    /// Each message must be asked about.
    Some(Slot),
    /// Every message of an admitted kind.
    All(Slot),
}

/// Neighbouring blocks of one reach, which mostly means a whole session.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub reach: Reach,
    /// It has the messages from the previous one's end up to this document.
    pub end: DocId,
}

pub struct View<'a> {
    pub parts: Vec<Part<'a>>,
    /// The admitted sessions that have a block within reach.
    pub sessions: Vec<SessionKey>,
    deadline: Instant,
    pub cores: Cores,
}

/// One segment of a view.
pub struct Part<'a> {
    pub segment: &'a Segment,
    /// For each block of the segment.
    pub reach: Vec<Reach>,
    stretches: OnceLock<Vec<Stretch>>,
    scope: &'a Scope,
    kinds: u16,
    /// For each document, whether it has an admitted tool, if the scope names any.
    has_tool: Option<Vec<bool>>,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot, scope: &'a Scope) -> Result<Self> {
        let kinds = scope.kinds.iter().fold(0, |mask, &kind| mask | 1 << kind as u16);
        let mut sessions = Vec::new();
        let mut slots = HashMap::new();
        // A session's blocks mostly lie together, which saves most lookups.
        let mut last = None;
        let mut slot_of = |session: SessionKey| match last {
            Some((same, slot)) if same == session => slot,
            _ => {
                let slot = *slots.entry(session).or_insert_with(|| {
                    let admitted = match &scope.sessions {
                        Sessions::Only(listed) => listed.contains(&session),
                        Sessions::AllBut(listed) => !listed.contains(&session),
                    };
                    admitted.then(|| {
                        sessions.push(session);
                        sessions.len() as Slot - 1
                    })
                });
                last.insert((session, slot)).1
            }
        };

        let mut parts = Vec::new();
        for segment in &snapshot.segments {
            let reach = segment.table.blocks.iter().map(|row| {
                let overlaps = row.newest >= scope.time.start && row.oldest < scope.time.end;
                if !overlaps || row.kinds & kinds == 0 || segment.reader.is_deleted(row.doc) {
                    return Reach::Nothing;
                }
                let inside = scope.time.contains(&row.oldest) && scope.time.contains(&row.newest);
                let reach = if inside && scope.tools.is_empty() { Reach::All } else { Reach::Some };
                slot_of(row.name.session).map_or(Reach::Nothing, reach)
            });
            let has_tool = mark_tools(segment, &scope.tools)?;
            let reach = reach.collect();
            let stretches = OnceLock::new();
            parts.push(Part { segment, reach, stretches, scope, kinds, has_tool });
        }
        Ok(Self { parts, sessions, deadline: scope.deadline, cores: scope.cores })
    }

    pub fn numbered_parts(&self) -> impl Iterator<Item = (u32, &Part<'a>)> {
        (0..).zip(&self.parts)
    }

    pub fn part(&self, address: Address) -> &Part<'a> {
        &self.parts[address.part as usize]
    }

    pub fn out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

impl Part<'_> {
    /// The slot of a message's session, if the message is in scope.
    #[inline(always)]
    pub fn admit(&self, doc: DocId) -> Option<Slot> {
        self.admit_within(self.reach[self.segment.table.block_of[doc as usize] as usize], doc)
    }

    /// The same, for a caller that knows the reach of the message's block.
    #[inline(always)]
    pub fn admit_within(&self, reach: Reach, doc: DocId) -> Option<Slot> {
        if !self.admits_kind(self.segment.table.traits[doc as usize].kind()) {
            return None;
        }
        match reach {
            Reach::Nothing => None,
            Reach::All(slot) => Some(slot),
            Reach::Some(slot) => self.admits_tool_and_time(doc).then_some(slot),
        }
    }

    fn admits_tool_and_time(&self, doc: DocId) -> bool {
        self.has_tool.as_ref().is_none_or(|has| has[doc as usize])
            && self.scope.time.contains(&self.segment.times.get_val(doc))
    }

    #[inline]
    pub fn admits_kind(&self, kind: usize) -> bool {
        self.kinds & 1 << kind != 0
    }

    /// In the order of documents. Walking them beside a posting list spares a lookup for each entry.
    pub fn stretches(&self) -> &[Stretch] {
        self.stretches.get_or_init(|| {
            let mut stretches: Vec<Stretch> = Vec::new();
            for (&end, &reach) in self.segment.table.ends.iter().zip(&self.reach) {
                match stretches.last_mut() {
                    Some(last) if last.reach == reach => last.end = end,
                    _ => stretches.push(Stretch { reach, end }),
                }
            }
            stretches
        })
    }

    /// A block's messages that are in scope.
    pub fn messages_of(&self, row: &BlockRow) -> impl Iterator<Item = DocId> {
        row.messages.clone().filter(|&doc| self.admit(doc).is_some())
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
    let mut marks = vec![false; segment.table.traits.len()];
    for tool in tools {
        for doc in docs(segment.postings(&Term::from_field_u64(FIELDS.tool, tool_hash(tool)))?) {
            marks[doc as usize] = true;
        }
    }
    Ok(Some(marks))
}
