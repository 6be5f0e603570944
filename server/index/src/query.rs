//! The parameters and results of queries.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use rookery_protocol::Kind;
use rookery_transcript::block::Entry;
use serde::{Deserialize, Serialize};

use crate::SessionSet;

/// The usual value of [`Scope::max_scored`].
pub const MAX_SCORED: usize = 300_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionKey(pub u64);

/// Names one immutable block. A changed block gets a new key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockKey(pub u64);

/// How far an index has followed its database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub epoch: u128,
    pub counter: u64,
}

/// The messages that a query may touch, and for how long. Nothing outside it affects any hit,
/// count or note.
#[derive(Clone, Debug)]
pub struct Scope {
    pub sessions: Arc<SessionSet>,
    pub kinds: Vec<Kind>,
    /// Tool names, compared without case. Empty admits every message.
    pub tools: Vec<String>,
    /// Admits only the output of calls that failed.
    pub only_failed: bool,
    /// Unix milliseconds.
    pub time: Range<i64>,
    pub deadline: Instant,
    pub cores: ScanBudget,
    /// With more messages than this in scope, ranked search begins with a shortlist of sessions.
    pub max_scored: usize,
}

/// How much processor time a long scan may take from other work.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanBudget {
    /// How many more threads it may start, where cores are spare.
    pub helpers: usize,
    /// Whether other queries are waiting, so that the scan should yield now and then.
    pub is_contended: bool,
}

/// Which part of the answer is wanted.
#[derive(Clone, Debug)]
pub struct Paging {
    pub limit: usize,
    /// A hit's or a page's cursor from an earlier answer to the same query.
    pub after: Option<Cursor>,
    /// Show identical texts once, with a count.
    pub fold: bool,
}

/// A position in a list of results. It holds no server state and is untrusted input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor(pub Vec<u8>);

#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Continues after the last item, or where the time ran out. `None` at the end.
    pub next: Option<Cursor>,
    /// False when the deadline cut the work short.
    pub complete: bool,
}

impl<T> Page<T> {
    pub(crate) fn last(items: Vec<T>) -> Self {
        Self { items, next: None, complete: true }
    }

    pub(crate) fn followed(items: Vec<T>, next: Cursor) -> Self {
        Self { items, next: Some(next), complete: true }
    }

    pub(crate) fn cut_short(items: Vec<T>, next: Cursor) -> Self {
        Self { items, next: Some(next), complete: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Case {
    /// Insensitive unless the pattern has an upper-case literal.
    #[default]
    Smart,
    Sensitive,
    Insensitive,
}

/// What grep looks for, in ripgrep's terms.
#[derive(Clone, Debug, Default)]
pub struct PatternOptions {
    /// Alternatives (`-e`).
    pub patterns: Vec<String>,
    pub fixed_strings: bool,
    pub case: Case,
    pub word: bool,
    pub multiline: bool,
}

/// What grep shows of a match.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExcerptOptions {
    /// One hit for each match, holding the matched text alone (`-o`).
    pub only_matching: bool,
    pub before: u32,
    pub after: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub session: SessionKey,
    pub entry: Entry,
    /// The line where `text` starts, from 1.
    pub line: u32,
    /// The matching line without its line break; several lines for a multiline match.
    pub text: String,
    /// A line too long to return whole was cut to the part around its first match.
    pub cut: bool,
    /// Byte ranges of `text`.
    pub matches: Vec<Range<usize>>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// How many other messages in scope have the same text and were folded into this one.
    pub copies: u32,
    /// Set by ranked search.
    pub score: Option<f32>,
    /// Continues right after this hit.
    pub cursor: Cursor,
}

/// A session with matches, for `-l` and `-c`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionMatches {
    pub session: SessionKey,
    /// Matching lines, when they were counted.
    pub count: Option<u64>,
    pub cursor: Cursor,
}

/// The answer to a ranked search.
#[derive(Clone, Debug)]
pub struct Ranked {
    pub page: Page<Hit>,
    /// The query's words and quoted phrases that match nothing in scope, as they were typed, each
    /// with the word that was searched for instead, if any.
    pub unmatched: Vec<String>,
    /// The share of the query's words that its best message holds.
    pub coverage: f32,
}
