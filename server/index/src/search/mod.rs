//! Ranked search.

mod clauses;
mod hits;
mod postings;
mod proximity;
mod ranking;
mod scoring;
mod shortlist;
mod snippet;
mod stats;
mod typos;

use rookery_protocol::accents::composed;
use rookery_protocol::limits::MAX_PATTERN_BYTES;
use serde::{Deserialize, Serialize};

use self::clauses::Query;
pub use self::clauses::is_sentence;
use self::hits::Hits;
use self::ranking::RankedMessage;
use self::snippet::{Snippet, Snippets};
use self::stats::ScopeSize;
use crate::block_reader::BlockReader;
use crate::cursor::CursorState;
use crate::error::Result;
use crate::excerpt::{self, LineCounter};
use crate::scoped::ScopedIndex;
use crate::text::words::term;
use crate::{Hit, Page, Paging, QueryError, Ranked, SessionKey};

/// How far a cursor's hit is looked for below its old rank.
const MAX_DRIFT: usize = 32;
const MAX_CORRECTIONS: usize = 4;
/// A correction counts for less, since the word may have been meant as it was typed.
const CORRECTION_WEIGHT: f32 = 0.8;

/// The last hit that was reported. Every append shifts every score a little, so the next page goes
/// on after that message, or from its rank if it has moved far.
#[derive(Default, Serialize, Deserialize)]
struct LastHit {
    count: usize,
    session: u64,
    number: u32,
}

impl CursorState for LastHit {
    const TAG: u8 = b's';
}

pub fn search(index: &ScopedIndex, text: &str, paging: &Paging) -> Result<Ranked> {
    if text.len() > MAX_PATTERN_BYTES {
        return Err(QueryError::TooLong(text.len()).into());
    }
    let last_hit = LastHit::of(paging)?.unwrap_or_default();
    let text = &String::from_iter(composed(text));
    let mut query = Query::parse(text);
    let large = ScopeSize::estimate_if_large(index);
    let mut scored = hits::score(index, &query, large)?;
    let mut unmatched = unmatched(index, text, &query, &scored.0)?;
    let clauses = query.clauses.len();
    for typed in unmatched.iter_mut().take(MAX_CORRECTIONS) {
        if let Some(meant) = typos::correction(index, typed)? {
            query.add(vec![term(&meant)], CORRECTION_WEIGHT);
            *typed += &format!(" (searched for {meant})");
        }
    }
    if query.clauses.len() > clauses {
        scored = hits::score(index, &query, large)?;
    }
    let snippets = Snippets::new(&query, &scored.0.idf_weights);
    let coverage = scored.0.coverage;
    let page =
        page(index, Hits::new(index, &query, scored, paging.fold), &snippets, last_hit, paging)?;
    Ok(Ranked { page, unmatched, coverage })
}

fn page(
    index: &ScopedIndex,
    mut ranking: Hits,
    snippets: &Snippets,
    mut last_hit: LastHit,
    paging: &Paging,
) -> Result<Page<Hit>> {
    let mut extra_hits = skip_earlier_pages(index, &mut ranking, &mut last_hit)?.into_iter();
    let mut items = Vec::new();
    let mut blocks_read = BlockReader::default();
    loop {
        let next = extra_hits.next().map_or_else(|| ranking.next(), |ranked| Ok(Some(ranked)))?;
        let Some(ranked) = next else { return Ok(Page::last(items)) };
        if items.len() == paging.limit {
            return Ok(Page::followed(items, last_hit.cursor()));
        } else if !items.is_empty() && index.out_of_time() {
            return Ok(Page::cut_short(items, last_hit.cursor()));
        }
        let message = blocks_read.message(index, ranked.message)?;
        let SessionKey(session) = message.session;
        let number = message.entry.number;
        last_hit = LastHit { count: last_hit.count + 1, session, number };
        let Snippet { line, matches } = snippets.choose(message.text);
        let mut lines = LineCounter::default();
        items.push(Hit {
            copies: ranked.copies,
            score: Some(ranked.score),
            ..excerpt::hit(&message, line, matches.into_iter(), &mut lines, last_hit.cursor())
        });
    }
}

/// Skips the hits that earlier pages showed. Returns any further hits that it took from the
/// ranking.
fn skip_earlier_pages(
    index: &ScopedIndex,
    ranking: &mut Hits,
    last_hit: &mut LastHit,
) -> Result<Vec<RankedMessage>> {
    let mut extra_hits = Vec::new();
    if last_hit.count == 0 {
        return Ok(extra_hits);
    }
    for count in 1..=last_hit.count.saturating_add(MAX_DRIFT) {
        let Some(ranked) = ranking.next()? else { break };
        let position = index.segment_of(ranked.message).position(ranked.message.doc);
        if (position.session.0, position.number) == (last_hit.session, last_hit.number) {
            last_hit.count = count;
            return Ok(Vec::new());
        } else if count > last_hit.count {
            extra_hits.push(ranked);
        }
    }
    Ok(extra_hits)
}

fn unmatched(
    index: &ScopedIndex,
    text: &str,
    query: &Query,
    scores: &scoring::Scores,
) -> Result<Vec<String>> {
    let mut unmatched = Vec::new();
    let mut note = |typed: &str| {
        if !unmatched.iter().any(|known| known == typed) {
            unmatched.push(typed.to_owned());
        }
    };
    for word in &query.words {
        if word.clauses.iter().all(|&clause| scores.idf_weights[clause] == 0.0) {
            note(&text[word.typed.clone()]);
        }
    }
    if scores.messages.iter().all(Vec::is_empty) {
        for phrase in query.phrases.iter().take_while(|_| !index.out_of_time()) {
            if !postings::occurs(index, phrase)? {
                note(phrase.typed);
            }
        }
    }
    Ok(unmatched)
}
