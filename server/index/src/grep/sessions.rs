//! A page of the sessions that have a match, ordered by their newest match.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::scanner::{Scanner, Step};
use super::{Pattern, candidates, parallel};
use crate::cursor::{CursorState, Position};
use crate::error::Result;
use crate::scoped::{DocAddress, ScopedIndex};
use crate::{Page, Paging, SessionMatches};

/// Earlier pages listed the sessions with a match in this range. It starts where the first page
/// did, so a session that gains a newer match in the meantime keeps its place.
#[derive(Serialize, Deserialize)]
struct ListedRange(Range<Position>);

impl CursorState for ListedRange {
    const TAG: u8 = b'l';
}

pub fn sessions(
    index: &ScopedIndex,
    pattern: &Pattern,
    count: bool,
    paging: &Paging,
) -> Result<Page<SessionMatches>> {
    let earlier = ListedRange::of(paging)?.map(|ListedRange(range)| range);
    let mut top = earlier.as_ref().map(|range| range.start);
    let from = earlier.as_ref().map_or(Position::START, |range| range.end);
    let mut scanner = Scanner::new(index, pattern, from);
    let mut items = Vec::<SessionMatches>::new();
    loop {
        let mut cursor = |end| ListedRange(*top.get_or_insert(Position::at(end, 0))..end).cursor();
        let position = match scanner.step()? {
            Step::Match(position, _) => position,
            Step::OutOfTime(next) => return Ok(Page::cut_short(items, cursor(next))),
            Step::End => return Ok(Page::last(items)),
        };
        let session = position.session;
        scanner.skip(session);
        let own = &match count || earlier.is_some() {
            true => candidates::of_session(index, &pattern.plan, session)?,
            false => Vec::new(),
        };
        if let Some(listed) = &earlier
            && has_match(index, pattern, own, listed)?
        {
            continue;
        }
        if items.len() == paging.limit {
            let next = items.last().map_or_else(|| cursor(position), |last| last.cursor.clone());
            return Ok(Page::followed(items, next));
        }
        let count = count.then(|| count_lines(index, pattern, own)).transpose()?;
        items.push(SessionMatches { session, count, cursor: cursor(position.at(1)) });
    }
}

// The deadline does not interrupt the work on one session, or a large one could never be passed.

fn has_match(
    index: &ScopedIndex,
    pattern: &Pattern,
    blocks: &[DocAddress],
    range: &Range<Position>,
) -> Result<bool> {
    for &address in blocks {
        let scoped = index.segment_of(address);
        let row = scoped.segment.row_of(address.doc);
        let wanted = |doc| scoped.is_in_scope(doc) && range.contains(&scoped.position(doc));
        if row.newest >= range.end.time() && row.messages.clone().any(wanted) {
            let block = scoped.segment.read_block(row)?;
            let mut messages = row.messages.clone().zip(block.messages());
            if messages.any(|(doc, (_, text))| wanted(doc) && pattern.is_match(text)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn count_lines(index: &ScopedIndex, pattern: &Pattern, blocks: &[DocAddress]) -> Result<u64> {
    let count = |&address: &DocAddress| {
        let scoped = index.segment_of(address);
        let row = scoped.segment.row_of(address.doc);
        let block = scoped.segment.read_block(row)?;
        let messages = row.messages.clone().zip(block.messages());
        let admitted = messages.filter(|&(doc, _)| scoped.is_in_scope(doc));
        Ok(admitted.map(|(_, (_, text))| pattern.lines(text).count() as u64).sum::<u64>())
    };
    parallel::map(blocks, index.scope.cores, || false, count).into_iter().sum()
}
