//! Ranked search.

mod census;
mod clauses;
mod postings;
mod proximity;
mod ranking;
mod scoring;
mod snippet;
mod typos;

use rookery_protocol::limits::MAX_PATTERN_BYTES;
use serde::{Deserialize, Serialize};

use self::clauses::Query;
use self::ranking::{Placed, Ranking};
use self::snippet::{Snippet, Snippets};
use crate::cursor::Bookmark;
use crate::error::Result;
use crate::excerpt::{self, LineCounter};
use crate::shelf::Shelf;
use crate::text::words::term;
use crate::view::View;
use crate::{Hit, Page, Paging, QueryError, Ranked, SessionKey};

/// How far a cursor's hit is looked for below its old rank.
const MAX_DRIFT: usize = 32;
const MAX_CORRECTIONS: usize = 4;
/// A word that matches nothing may be meant as it is.
const CORRECTION_WEIGHT: f32 = 0.8;

/// The last hit that was reported. Every append shifts every score a little, so the next page goes
/// on after that message, or from its rank if it has moved far.
#[derive(Default, Serialize, Deserialize)]
struct Reported {
    count: usize,
    session: u64,
    number: u32,
}

impl Bookmark for Reported {
    const TAG: u8 = b's';
}

pub fn search(view: &View, text: &str, paging: &Paging) -> Result<Ranked> {
    if text.len() > MAX_PATTERN_BYTES {
        return Err(QueryError::TooLong(text.len()).into());
    }
    let reported = Reported::of(paging)?.unwrap_or_default();
    let mut query = Query::parse(text);
    let mut scores = scoring::score(view, &query)?;
    let mut unmatched = unmatched(view, text, &query, &scores)?;
    let clauses = query.clauses.len();
    for typed in unmatched.iter_mut().take(MAX_CORRECTIONS) {
        if let Some(meant) = typos::correction(view, typed)? {
            query.add(vec![term(&meant)], CORRECTION_WEIGHT);
            *typed += &format!(" (searched for {meant})");
        }
    }
    if query.clauses.len() > clauses {
        scores = scoring::score(view, &query)?;
    }
    let snippets = Snippets::new(&query, &scores.worth);
    let page = page(view, Ranking::new(view, scores, paging.fold), &snippets, reported, paging)?;
    Ok(Ranked { page, unmatched })
}

fn page(
    view: &View,
    mut ranking: Ranking,
    snippets: &Snippets,
    mut reported: Reported,
    paging: &Paging,
) -> Result<Page<Hit>> {
    let mut overshot = catch_up(view, &mut ranking, &mut reported)?.into_iter();
    let mut items = Vec::new();
    let mut shelf = Shelf::default();
    loop {
        let next = overshot.next().map_or_else(|| ranking.next(), |placed| Ok(Some(placed)))?;
        let Some(placed) = next else { return Ok(Page::last(items)) };
        if items.len() == paging.limit {
            return Ok(Page::followed(items, reported.cursor()));
        } else if !items.is_empty() && view.out_of_time() {
            return Ok(Page::cut_short(items, reported.cursor()));
        }
        let message = shelf.message(view, placed.message)?;
        let SessionKey(session) = message.session;
        let number = message.entry.number;
        reported = Reported { count: reported.count + 1, session, number };
        let Snippet { line, matches } = snippets.choose(message.text);
        let mut lines = LineCounter::default();
        items.push(Hit {
            copies: placed.copies,
            score: Some(placed.score),
            ..excerpt::hit(&message, line, matches.into_iter(), &mut lines, reported.cursor())
        });
    }
}

/// Passes what earlier pages showed. Returns the hits that it took from the ranking beyond that.
fn catch_up(view: &View, ranking: &mut Ranking, reported: &mut Reported) -> Result<Vec<Placed>> {
    let mut overshot = Vec::new();
    if reported.count == 0 {
        return Ok(overshot);
    }
    for count in 1..=reported.count.saturating_add(MAX_DRIFT) {
        let Some(placed) = ranking.next()? else { break };
        let position = view.part(placed.message).position(placed.message.doc);
        if (position.session.0, position.number) == (reported.session, reported.number) {
            reported.count = count;
            return Ok(Vec::new());
        } else if count > reported.count {
            overshot.push(placed);
        }
    }
    Ok(overshot)
}

fn unmatched(
    view: &View,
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
        if word.clauses.iter().all(|&clause| scores.worth[clause] == 0.0) {
            note(&text[word.typed.clone()]);
        }
    }
    if scores.messages.iter().all(Vec::is_empty) {
        for phrase in query.phrases.iter().take_while(|_| !view.out_of_time()) {
            if !postings::occurs(view, phrase)? {
                note(phrase.typed);
            }
        }
    }
    Ok(unmatched)
}
