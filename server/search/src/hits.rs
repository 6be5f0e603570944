//! Turns what the index found into the hits of an answer, each with its address and its session.

use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::List;
use rookery_history::catalog;
use rookery_history::messages::{message_address, message_facts};
use rookery_protocol::answer::{Hit, Hits, MatchedSession, SessionHeading};

use crate::Searcher;
use crate::find::SearchAnswer;

/// One result of the index.
pub enum Item {
    Hit(Box<rookery_index::Hit>),
    Session(rookery_index::SessionMatches),
}

/// Gives each item its session, checking once more that the caller may see it.
pub async fn describe(
    searcher: &Searcher,
    asker: &QueryCaller,
    list: List,
    items: Vec<Item>,
    answer: Hits,
) -> Result<SearchAnswer> {
    let mut found = SearchAnswer { answer, hit_sessions: Vec::new(), cursors: Vec::new() };
    let session_of = |item: &Item| match item {
        Item::Hit(hit) => SessionId::from(hit.session),
        Item::Session(matches) => matches.session.into(),
    };
    let ids: Vec<SessionId> = items.iter().map(session_of).collect();
    searcher.reads.note(
        &asker.caller,
        if let List::Grep = list { Action::Grep } else { Action::Search },
        &ids,
    );
    if ids.is_empty() {
        return Ok(found);
    }
    let headings =
        catalog::headings(&mut searcher.db.begin(asker.caller.org).await?, &asker.caller, &ids)
            .await?;
    let Hits { hits, sessions, .. } = &mut found.answer;
    for (item, id) in items.into_iter().zip(ids) {
        let Some(heading) = headings.get(&id) else { continue };
        let mut index_of = |count| {
            sessions
                .iter()
                .position(|known| known.heading.address == heading.address)
                .unwrap_or_else(|| {
                    sessions.push(MatchedSession { heading: heading.clone(), count });
                    sessions.len() - 1
                })
        };
        match item {
            Item::Session(matches) => {
                index_of(matches.count);
                found.cursors.push(list.cursor(&matches.cursor.0));
            }
            Item::Hit(hit) => {
                found.hit_sessions.push(index_of(None));
                found.cursors.push(list.cursor(&hit.cursor.0));
                hits.push(with_address(*hit, heading));
            }
        }
    }
    Ok(found)
}

fn with_address(hit: rookery_index::Hit, session: &SessionHeading) -> Hit {
    Hit {
        address: format!("{}:{}", message_address(&session.address, hit.entry.number), hit.line),
        session_id: session.session_id.clone(),
        agent: session.agent,
        facts: message_facts(&session.address, &hit.entry),
        text: hit.text,
        cut: hit.cut,
        matches: hit.matches.into_iter().map(|range| [range.start, range.end]).collect(),
        before: hit.before,
        after: hit.after,
        copies: hit.copies,
        score: hit.score,
    }
}
