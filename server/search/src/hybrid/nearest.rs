//! The messages in scope whose meaning is nearest to a question's.

use std::collections::{HashMap, HashSet};

use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_embed::Vector;
use rookery_index::{Hit, Scope, Sessions};
use rookery_transcript::block::Block;

use super::{DEPTH, line};
use crate::semantic::cache::VectorCache;
use crate::semantic::passages;
use crate::semantic::store::PassageLocation;

/// Below this cosine, texts have nothing to do with each other.
pub const UNRELATED: f32 = 0.2;

/// A message, by its nearest passage.
pub struct Match<'a> {
    place: &'a PassageLocation,
    similarity: f32,
    copies: u32,
}

pub struct Near {
    pub hit: Hit,
    pub passage: String,
    pub similarity: f32,
}

pub fn admits(scope: &Scope, session: SessionId) -> bool {
    match &scope.sessions {
        Sessions::Only(listed) => listed.contains(&session.into()),
        Sessions::AllBut(listed) => !listed.contains(&session.into()),
    }
}

/// Compares every passage in scope, so nothing outside it can displace a match.
pub fn search<'a>(
    shelf: &'a VectorCache,
    question: &Vector,
    scope: &Scope,
    fold: bool,
) -> Result<Vec<Match<'a>>> {
    let sessions = shelf.sessions.iter().filter(|(session, _)| admits(scope, **session));
    let mut related = Vec::new();
    for (place, vector) in sessions.flat_map(|(_, passages)| passages.iter()) {
        if scope.kinds.contains(&place.kind) && scope.time.contains(&place.time) {
            let similarity = vector.similarity(question).ok_or_else(|| {
                Error::internal("the model's vectors have changed in size; it needs a new name")
            })?;
            related.extend((similarity > UNRELATED).then_some(Match {
                place,
                similarity,
                copies: 0,
            }));
        }
    }
    // Copies tie, and then the one that the index would show comes first.
    let precedence = |location: &PassageLocation| {
        (location.remoteness, location.time, location.session_id, location.number, location.start)
    };
    related.sort_unstable_by(|a, b| {
        b.similarity
            .total_cmp(&a.similarity)
            .then_with(|| precedence(a.place).cmp(&precedence(b.place)))
    });
    let mut best = Vec::<Match>::new();
    let mut seen = HashSet::new();
    for found in related {
        let place = found.place;
        if best.len() == DEPTH && best.last().is_some_and(|last| found.similarity < last.similarity)
        {
            break;
        }
        if !seen.insert((place.session_id, place.number)) {
            continue;
        }
        match best.iter().position(|other| fold && other.place.message_print == place.message_print)
        {
            Some(original) => best[original].copies += 1,
            None if best.len() < DEPTH => best.push(found),
            None => {}
        }
    }
    Ok(best)
}

/// Reads each match's text. One whose text has changed since it was embedded is dropped.
pub async fn read(tx: &mut TenantTx, matches: Vec<Match<'_>>, question: &str) -> Result<Vec<Near>> {
    let query = sqlx::query_as(
        "select session, number, body from unnest($1::bigint[], $2::integer[]) wanted (session, number), lateral (
             select body from blocks where session_id = session and first_number <= number
             order by first_number desc limit 1
         ) found",
    );
    let (sessions, numbers): (Vec<_>, Vec<_>) =
        matches.iter().map(|other| (other.place.session_id, other.place.number)).unzip();
    let rows: Vec<(SessionId, i32, Vec<u8>)> =
        query.bind(sessions).bind(numbers).fetch_all(tx.conn()).await?;
    let mut blocks = HashMap::new();
    for (session, number, body) in rows {
        blocks.insert((session, number), Block::decode(&body)?);
    }
    let near = |Match { place, similarity, copies }| {
        let block = blocks.get(&(place.session_id, place.number))?;
        let (entry, text) = block.get(place.number.cast_unsigned())?;
        let is_embedded = |range: &std::ops::Range<usize>| {
            range.start as i32 == place.start
                && passages::print(&text[range.clone()]) == place.print
        };
        let range = passages::of(entry, text).into_iter().find(is_embedded)?;
        let hit = line::hit(place.session_id, entry, text, range.clone(), question);
        Some(Near { hit: Hit { copies, ..hit }, passage: text[range].to_owned(), similarity })
    };
    Ok(matches.into_iter().filter_map(near).collect())
}
