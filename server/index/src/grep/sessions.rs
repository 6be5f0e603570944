//! A page of the sessions that have a match, each at the place of its newest one.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::candidates::candidates;
use super::walk::{Step, Walk};
use super::{Pattern, parallel};
use crate::cursor::{Bookmark, Position};
use crate::error::Result;
use crate::view::{Address, View};
use crate::{Page, Paging, SessionKey, SessionMatches};

/// Earlier pages listed the sessions with a match in this range. It starts where the first page
/// did, so a session that gains a newer match in the meantime keeps its place.
#[derive(Serialize, Deserialize)]
struct Listed(Range<Position>);

impl Bookmark for Listed {
    const TAG: u8 = b'l';
}

pub fn sessions(
    view: &View,
    pattern: &Pattern,
    count: bool,
    paging: &Paging,
) -> Result<Page<SessionMatches>> {
    let earlier = Listed::of(paging)?.map(|Listed(range)| range);
    let mut top = earlier.as_ref().map(|range| range.start);
    let from = earlier.as_ref().map_or(Position::START, |range| range.end);
    let blocks = candidates(view, &pattern.plan)?;
    let mut by_session = HashMap::<SessionKey, Vec<Address>>::new();
    if count || earlier.is_some() {
        for &block in &blocks {
            let session = view.part(block).segment.row_of(block.doc).name.session;
            by_session.entry(session).or_default().push(block);
        }
    }

    let mut walk = Walk::new(view, pattern, &blocks, from);
    let mut items = Vec::<SessionMatches>::new();
    loop {
        let mut cursor = |end| Listed(*top.get_or_insert(Position::at(end, 0))..end).cursor();
        let position = match walk.step()? {
            Step::Match(position, _) => position,
            Step::OutOfTime(next) => return Ok(Page::cut_short(items, cursor(next))),
            Step::End => return Ok(Page::last(items)),
        };
        let session = position.session;
        walk.skip(session);
        let own = by_session.get(&session).map_or(&[][..], Vec::as_slice);
        if let Some(listed) = &earlier
            && has_match(view, pattern, own, listed)?
        {
            continue;
        }
        if items.len() == paging.limit {
            let next = items.last().map_or_else(|| cursor(position), |last| last.cursor.clone());
            return Ok(Page::followed(items, next));
        }
        let count = count.then(|| count_lines(view, pattern, own)).transpose()?;
        items.push(SessionMatches { session, count, cursor: cursor(position.at(1)) });
    }
}

// The deadline does not interrupt the work on one session, or a large one could never be passed.

fn has_match(
    view: &View,
    pattern: &Pattern,
    blocks: &[Address],
    range: &Range<Position>,
) -> Result<bool> {
    for &address in blocks {
        let part = view.part(address);
        let row = part.segment.row_of(address.doc);
        let wanted = |doc| part.admit(doc).is_some() && range.contains(&part.position(doc));
        if row.newest >= range.end.time() && row.messages.clone().any(wanted) {
            let block = part.segment.read_block(row)?;
            let mut messages = row.messages.clone().zip(block.messages());
            if messages.any(|(doc, (_, text))| wanted(doc) && pattern.is_match(text)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn count_lines(view: &View, pattern: &Pattern, blocks: &[Address]) -> Result<u64> {
    let count = |&address: &Address| {
        let part = view.part(address);
        let row = part.segment.row_of(address.doc);
        let block = part.segment.read_block(row)?;
        let messages = row.messages.clone().zip(block.messages());
        let admitted = messages.filter(|&(doc, _)| part.admit(doc).is_some());
        Ok(admitted.map(|(_, (_, text))| pattern.lines(text).count() as u64).sum::<u64>())
    };
    parallel::map(blocks, view.cores, || false, count).into_iter().sum()
}
