//! Finds the messages in scope whose meaning is nearest to a question's.

use std::collections::{HashMap, HashSet};

use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_embed::Vector;
use rookery_index::{Hit, Scope, Sessions};
use rookery_transcript::block::Block;

use super::{HEAD_HITS, line};
use crate::semantic::cache::VectorCache;
use crate::semantic::passages;
use crate::semantic::store::PassageLocation;

/// Below this cosine, texts have nothing to do with each other.
pub const MIN_SIMILARITY: f32 = 0.2;

/// A message's nearest passage, before its text is read.
pub struct Match<'a> {
    location: &'a PassageLocation,
    similarity: f32,
    copies: u32,
}

pub struct SemanticHit {
    pub hit: Hit,
    pub passage: String,
    pub similarity: f32,
}

pub fn is_in_scope(scope: &Scope, session: SessionId) -> bool {
    match &scope.sessions {
        Sessions::Only(listed) => listed.contains(&session.into()),
        Sessions::AllBut(listed) => !listed.contains(&session.into()),
    }
}

/// Compares every passage in scope, so nothing outside it can displace a match.
pub fn search<'a>(
    cache: &'a VectorCache,
    question: &Vector,
    scope: &Scope,
    fold: bool,
) -> Result<Vec<Match<'a>>> {
    let sessions = cache.sessions.iter().filter(|(session, _)| is_in_scope(scope, **session));
    let mut related = Vec::new();
    for (location, vector) in sessions.flat_map(|(_, passages)| passages.iter()) {
        if scope.kinds.contains(&location.kind) && scope.time.contains(&location.time) {
            let similarity = vector.similarity(question).ok_or_else(|| {
                Error::internal("the model's vectors have changed in size; it needs a new name")
            })?;
            related.extend((similarity > MIN_SIMILARITY).then_some(Match {
                location,
                similarity,
                copies: 0,
            }));
        }
    }
    // Copies tie, and then the one that the index would show comes first.
    let precedence = |location: &PassageLocation| {
        (location.copy_rank, location.time, location.session_id, location.number, location.start)
    };
    related.sort_unstable_by(|a, b| {
        b.similarity
            .total_cmp(&a.similarity)
            .then_with(|| precedence(a.location).cmp(&precedence(b.location)))
    });
    let mut best = Vec::<Match>::new();
    let mut seen = HashSet::new();
    for found in related {
        let location = found.location;
        if best.len() == HEAD_HITS
            && best.last().is_some_and(|last| found.similarity < last.similarity)
        {
            break;
        }
        if !seen.insert((location.session_id, location.number)) {
            continue;
        }
        match best.iter().position(|other| {
            fold && other.location.message_fingerprint == location.message_fingerprint
        }) {
            Some(original) => best[original].copies += 1,
            None if best.len() < HEAD_HITS => best.push(found),
            None => {}
        }
    }
    Ok(best)
}

/// Reads each match's text. One whose text has changed since it was embedded is dropped.
pub async fn read(
    tx: &mut TenantTx,
    matches: Vec<Match<'_>>,
    question: &str,
) -> Result<Vec<SemanticHit>> {
    let (sessions, numbers): (Vec<i64>, Vec<i32>) =
        matches.iter().map(|found| (found.location.session_id.0, found.location.number)).unzip();
    let rows = sqlx::query!(
        r#"select session as "session!: SessionId", number as "number!", body as "body!"
           from unnest($1::bigint[], $2::integer[]) wanted (session, number), lateral (
               select body from blocks where session_id = session and first_number <= number
               order by first_number desc limit 1
           ) found"#,
        &sessions,
        &numbers,
    )
    .fetch_all(tx.conn())
    .await?;
    let mut blocks = HashMap::new();
    for row in rows {
        blocks.insert((row.session, row.number), Block::decode(&row.body)?);
    }
    let near = |Match { location, similarity, copies }| {
        let block = blocks.get(&(location.session_id, location.number))?;
        let (entry, text) = block.get(location.number.cast_unsigned())?;
        let is_embedded = |range: &std::ops::Range<usize>| {
            range.start as i32 == location.start
                && passages::fingerprint(&text[range.clone()]) == location.fingerprint
        };
        let range = passages::of(entry, text).into_iter().find(is_embedded)?;
        let hit = line::hit(location.session_id, entry, text, range.clone(), question);
        Some(SemanticHit {
            hit: Hit { copies, ..hit },
            passage: text[range].to_owned(),
            similarity,
        })
    };
    Ok(matches.into_iter().filter_map(near).collect())
}
