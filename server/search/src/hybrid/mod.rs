//! Searches by words and by meaning together.
//!
//! The best hits of each kind are fused into one head, which every page works out again. After the
//! head, the remaining hits by words follow in their own order.

mod fusion;
mod line;
mod nearest;

use std::time::{Duration, Instant};

use rookery_accounts::Caller;
use rookery_common::error::{Error, Result};
use rookery_index::{
    Cursor, Hit, Index, IndexError, Page, Paging, QueryError, Ranked, Scope, SessionKey,
};
use rookery_protocol::text::{pluralize, prefix};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use self::nearest::SemanticHit;
use crate::Searcher;
use crate::semantic::passages::{PASSAGE_BYTES, PROSE};
use crate::semantic::{Semantic, cause, coverage};

/// How many hits of each kind make the head.
const HEAD_HITS: usize = 50;
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(3);
/// The first byte of a hybrid search's cursor, which tells it from a cursor of the index.
const CURSOR_TAG: u8 = b'h';

#[derive(Serialize, Deserialize)]
enum PagePosition {
    /// After this message, or after this many hits if it has left the head.
    Head { count: usize, session: SessionKey, number: u32 },
    /// After this cursor of the index.
    Tail(Vec<u8>),
}

impl PagePosition {
    fn cursor(&self) -> Cursor {
        Cursor(postcard::to_extend(self, vec![CURSOR_TAG]).unwrap_or_default())
    }
}

pub struct Search<'a> {
    pub searcher: &'a Searcher,
    pub caller: &'a Caller,
    pub words: &'a str,
    pub index: &'a Index,
    pub scope: &'a Scope,
    pub paging: &'a Paging,
}

impl Search<'_> {
    /// This blocks. Where meaning cannot help, or fails, this is the index's own answer.
    pub fn run(&self, warnings: &mut Vec<String>) -> Result<Ranked, IndexError> {
        let Self { words, index, scope, paging, .. } = *self;
        let has_prose = scope.tools.is_empty()
            && !scope.only_failed
            && PROSE.iter().any(|kind| scope.kinds.contains(kind));
        let applies = has_prose && words.contains(char::is_alphanumeric);
        let position = match paging.after.as_ref().map(|cursor| cursor.0.split_first()) {
            None => None,
            Some(Some((&CURSOR_TAG, bytes))) => {
                Some(postcard::from_bytes(bytes).map_err(|_| QueryError::BadCursor)?)
            }
            Some(_) => return index.search(words, scope, paging),
        };
        let Some(semantic) = self.searcher.semantic.as_ref().filter(|_| applies) else {
            return index.search(words, scope, paging);
        };
        let Ranked { page: by_words, unmatched } = index.search(
            words,
            scope,
            &Paging { limit: HEAD_HITS, after: None, fold: paging.fold },
        )?;
        if !by_words.complete && position.is_none() {
            return index.search(words, scope, paging);
        }
        let head = self.head(semantic, &by_words.items, warnings).unwrap_or_else(|error| {
            tracing::warn!(%error, "semantic search failed");
            warnings.push(format!("searched by words only: {}", cause(&error)));
            by_words.items
        });
        Ok(Ranked { page: self.page(head, by_words.next, position)?, unmatched })
    }

    fn head(
        &self,
        semantic: &Semantic,
        by_words: &[Hit],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Hit>> {
        let question = prefix(self.words, 2 * PASSAGE_BYTES);
        let near = self.by_meaning(semantic, question, warnings)?;
        // Only the index knows which messages hold a quoted phrase.
        let may_add = self.words.matches(['"', '“', '”']).count() < 2;
        let mut candidates = fusion::fuse(by_words, near, may_add, self.paging.fold);
        fusion::rerank(&mut candidates, |passages| semantic.models.rerank(question, passages))?;
        Ok(candidates.into_iter().map(fusion::Candidate::into_hit).collect())
    }

    fn by_meaning(
        &self,
        semantic: &Semantic,
        question: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<SemanticHit>> {
        let db = &self.searcher.db;
        let org = self.caller.org;
        let runtime = Handle::current();
        let left = self.scope.deadline.saturating_duration_since(Instant::now());
        let vector = semantic.models.embed_question(question, ENDPOINT_TIMEOUT.min(left / 2))?;
        // A task of its own, so that a long loading goes on after this question has given up.
        let searcher = self.searcher.clone();
        let loading = runtime.spawn(async move {
            let semantic =
                searcher.semantic.as_ref().ok_or_else(|| Error::internal("no model is set"))?;
            semantic.caches.current(&searcher.db, org, semantic.models.id).await
        });
        let cache = runtime.block_on(async { tokio::time::timeout(left / 2, loading).await });
        let cache =
            cache.map_err(|_| Error::internal("the vectors are still being loaded"))???;
        let found = nearest::search(&cache, &vector, self.scope, self.paging.fold)?;
        runtime.block_on(async {
            let mut tx = db.begin(org).await?;
            let mut waiting = coverage::changed_after(&mut tx, self.caller, cache.reached).await?;
            // A live session is always a few seconds behind, which is not worth a warning.
            waiting.retain(|session| {
                nearest::is_in_scope(self.scope, *session) && !cache.sessions.contains_key(session)
            });
            if !waiting.is_empty() {
                let sessions = pluralize(waiting.len() as u64, "session");
                warnings.push(format!("{sessions} not embedded yet, and searched by words only"));
            }
            nearest::read(&mut tx, found, question).await
        })
    }

    fn page(
        &self,
        mut head: Vec<Hit>,
        rest: Option<Cursor>,
        position: Option<PagePosition>,
    ) -> Result<Page<Hit>, IndexError> {
        let Paging { limit, fold, .. } = *self.paging;
        for (count, hit) in (1..).zip(&mut head) {
            hit.cursor =
                PagePosition::Head { count, session: hit.session, number: hit.entry.number }
                    .cursor();
        }
        let (passed, mut rest) = match position {
            None => (0, rest),
            Some(PagePosition::Tail(after)) => (head.len(), Some(Cursor(after))),
            Some(PagePosition::Head { count, session, number }) => {
                let last = head
                    .iter()
                    .position(|hit| (hit.session, hit.entry.number) == (session, number));
                (last.map_or(count, |at| at + 1), rest)
            }
        };
        let mut items: Vec<Hit> = head.iter().skip(passed).take(limit + 1).cloned().collect();
        let mut complete = true;
        while let Some(after) = rest.take_if(|_| complete && items.len() <= limit) {
            let paging = Paging { limit: limit + 1, after: Some(after), fold };
            let page = self.index.search(self.words, self.scope, &paging)?.page;
            let unseen = |hit: &Hit| !head.iter().any(|shown| fusion::is_same(shown, hit, fold));
            items.extend(page.items.into_iter().filter(unseen).map(|hit| Hit {
                cursor: PagePosition::Tail(hit.cursor.0.clone()).cursor(),
                score: Some(0.0),
                ..hit
            }));
            rest = page.next;
            complete = page.complete;
        }
        if items.len() > limit {
            items.truncate(limit);
            let next = items.last().map(|last| last.cursor.clone());
            return Ok(Page { items, next, complete: true });
        }
        Ok(Page { items, next: rest.map(|after| PagePosition::Tail(after.0).cursor()), complete })
    }
}
