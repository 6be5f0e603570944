//! Yields matching messages in grep's order, reading no more blocks than that takes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use rookery_transcript::block::Block;

use super::{Pattern, parallel};
use crate::SessionKey;
use crate::cursor::Position;
use crate::error::Result;
use crate::shelf::Shelf;
use crate::view::{Address, View};

/// After this many blocks without a match in a row, reading ahead on several cores pays.
const MISSES_BEFORE_WAVES: usize = 16;
const MAX_WAVE_BLOCKS: usize = 512;

type Queue = BinaryHeap<Reverse<(Position, Address)>>;

pub enum Step {
    Match(Position, Address),
    /// Everything before this position has been yielded, and it lies beyond the walk's start.
    OutOfTime(Position),
    End,
}

pub struct Walk<'a> {
    view: &'a View<'a>,
    pattern: &'a Pattern,
    from: Position,
    /// Blocks not yet read, each by a position that none of its messages precedes.
    unread: Queue,
    /// Matching messages, each certain once no unread block can precede it.
    matched: Queue,
    /// Blocks read since a message was last yielded.
    misses: usize,
    /// Whether a block has been read. Until then the deadline waits.
    advanced: bool,
    skipped: HashSet<SessionKey>,
    pub shelf: Shelf,
}

impl<'a> Walk<'a> {
    /// Starts with the message that holds `from`.
    pub fn new(view: &'a View, pattern: &'a Pattern, blocks: &[Address], from: Position) -> Self {
        let from = from.at(0);
        let unread = blocks.iter().filter_map(|&block| {
            let part = view.part(block);
            let row = part.segment.row_of(block.doc);
            let mut bound = Position::new(row.newest, row.name.session, row.first_number);
            if row.oldest > from.time() {
                return None;
            } else if bound < from {
                let positions = part.messages_of(row).map(|doc| part.position(doc));
                bound = positions.filter(|&position| position >= from).min()?;
            }
            Some(Reverse((bound, block)))
        });
        Self {
            view,
            pattern,
            from,
            unread: unread.collect(),
            matched: Queue::new(),
            misses: 0,
            advanced: false,
            skipped: HashSet::new(),
            shelf: Shelf::default(),
        }
    }

    /// Yields no more of this session.
    pub fn skip(&mut self, session: SessionKey) {
        self.skipped.insert(session);
    }

    pub fn step(&mut self) -> Result<Step> {
        loop {
            let heads = [self.matched.peek(), self.unread.peek()];
            let Some(&Reverse(head)) = heads.into_iter().flatten().max() else {
                return Ok(Step::End);
            };
            let (position, address) = head;
            if self.advanced && position > self.from && self.view.out_of_time() {
                return Ok(Step::OutOfTime(position));
            }
            if self.matched.peek() == Some(&Reverse(head)) {
                self.matched.pop();
                if !self.skipped.contains(&position.session) {
                    self.misses = 0;
                    return Ok(Step::Match(position, address));
                }
            } else if self.misses < MISSES_BEFORE_WAVES {
                self.read_one()?;
            } else {
                self.read_wave()?;
            }
        }
    }

    fn next_unread(&mut self) -> Option<(Position, Address)> {
        std::iter::from_fn(|| self.unread.pop()).map(|Reverse(block)| block).find(
            |&(bound, block)| {
                let part = self.view.part(block);
                !self.skipped.contains(&bound.session)
                    && part.messages_of(part.segment.row_of(block.doc)).next().is_some()
            },
        )
    }

    fn read_one(&mut self) -> Result<()> {
        let Some((_, address)) = self.next_unread() else { return Ok(()) };
        let block = self.shelf.block(self.view, address)?;
        let found = matching(self.view, self.pattern, address, block);
        self.note(found);
        Ok(())
    }

    fn read_wave(&mut self) -> Result<()> {
        let view = self.view;
        let pattern = self.pattern;
        let size = self.misses.min(MAX_WAVE_BLOCKS);
        let wave: Vec<_> = std::iter::from_fn(|| self.next_unread()).take(size).collect();
        let read = |&(_, address): &(Position, Address)| -> Result<_> {
            let segment = view.part(address).segment;
            let block = segment.recent_block(segment.row_of(address.doc))?;
            Ok(matching(view, pattern, address, &block))
        };
        let results = parallel::map(&wave, view.cores, || view.out_of_time(), read);
        self.unread.extend(wave.into_iter().skip(results.len()).map(Reverse));
        for found in results {
            self.note(found?);
        }
        Ok(())
    }

    fn note(&mut self, found: Vec<(Position, Address)>) {
        self.misses += 1;
        self.advanced = true;
        let ahead = found.into_iter().filter(|&(position, _)| position >= self.from);
        self.matched.extend(ahead.map(Reverse));
    }
}

/// A block's messages that are in scope and match.
fn matching(
    view: &View,
    pattern: &Pattern,
    address: Address,
    block: &Block,
) -> Vec<(Position, Address)> {
    let part = view.part(address);
    let messages = part.segment.row_of(address.doc).messages.clone().zip(block.messages());
    messages
        .filter(|&(doc, (_, text))| part.admit(doc).is_some() && pattern.is_match(text))
        .map(|(doc, _)| (part.position(doc), Address { doc, ..address }))
        .collect()
}
