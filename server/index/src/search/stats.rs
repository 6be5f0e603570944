//! The corpus statistics that BM25 needs. They are taken from the query's scope alone, so that a
//! score reveals nothing about messages outside it.

use std::collections::HashMap;

use rookery_protocol::Kind;

use crate::SessionKey;
use crate::scoped::{BlockRun, Coverage, ScopedIndex, ScopedSegment};
use crate::storage::schema::KINDS;

/// What people and agents said outranks what they ran, and that outranks what came back.
pub fn kind_weights() -> [f32; KINDS] {
    std::array::from_fn(|kind| match Kind::ALL[kind] {
        Kind::User | Kind::Assistant | Kind::AgentMessage => 1.0,
        Kind::Thinking | Kind::System => 0.8,
        Kind::ToolCall => 0.6,
        Kind::ToolResult | Kind::Injected => 0.45,
    })
}

/// How much a scope holds.
#[derive(Clone, Copy)]
pub struct ScopeSize {
    pub messages: f32,
    pub words: f32,
    pub sessions: f32,
}

impl ScopeSize {
    /// `None` if the scope is small enough for every message to be scored. Otherwise its newest
    /// segments stand for the rest.
    pub fn estimate_if_large(index: &ScopedIndex) -> Option<Self> {
        let limit = index.scope.max_scored as u64;
        let (mut messages, mut words, mut sessions, mut sampled) = (0, 0, 0, 0);
        for scoped in &index.segments {
            for (own_messages, own_words) in scoped.runs().iter().map(|run| count(scoped, run)) {
                messages += own_messages;
                words += own_words;
                sessions += u64::from(own_words > 0);
            }
            sampled += scoped.count_sessions();
            if messages > limit {
                let all: u64 = index.segments.iter().map(ScopedSegment::count_sessions).sum();
                let [messages, words, sessions] = [messages, words, sessions]
                    .map(|count| count.max(1) as f32 * all as f32 / sampled as f32);
                return Some(Self { messages, words, sessions });
            }
        }
        None
    }

    pub fn mean_message_length(self) -> f32 {
        self.words / self.messages.max(1.0)
    }

    pub fn mean_session_length(self) -> f32 {
        self.words / self.sessions.max(1.0)
    }
}

/// A session's index in [`ScopeSessions::keys`].
pub type SessionOrd = u32;

/// Numbers the sessions that have a block in scope.
pub struct ScopeSessions {
    pub keys: Vec<SessionKey>,
    /// For each segment, the session of each of its runs.
    pub of_runs: Vec<Vec<SessionOrd>>,
    /// Each session's length in words.
    pub lengths: Vec<u64>,
    pub size: ScopeSize,
}

impl ScopeSessions {
    pub fn of(index: &ScopedIndex) -> Self {
        let mut keys = Vec::new();
        let mut lengths = Vec::new();
        let mut ords = HashMap::new();
        let mut messages = 0;
        let mut number = |scoped: &ScopedSegment, run: &BlockRun| {
            let ord = *ords.entry(run.session).or_insert_with(|| {
                keys.push(run.session);
                lengths.push(0);
                keys.len() as SessionOrd - 1
            });
            let (own_messages, words) = count(scoped, run);
            messages += own_messages;
            lengths[ord as usize] += words;
            ord
        };
        let of_runs = (index.segments.iter())
            .map(|scoped| scoped.runs().iter().map(|run| number(scoped, run)).collect())
            .collect();
        let size = ScopeSize {
            messages: messages as f32,
            words: lengths.iter().sum::<u64>().max(1) as f32,
            sessions: lengths.iter().filter(|&&length| length > 0).count() as f32,
        };
        Self { keys, of_runs, lengths, size }
    }
}

/// The run's messages that are in scope, and their words.
fn count(scoped: &ScopedSegment, run: &BlockRun) -> (u64, u64) {
    let add = |sums: (u64, u64), (messages, words): (u32, u32)| {
        (sums.0 + u64::from(messages), sums.1 + u64::from(words))
    };
    let segment = scoped.segment;
    if run.coverage == Coverage::Partial {
        let admitted = run.messages.clone().filter(|&doc| scoped.admits(run.coverage, doc));
        return admitted.map(|doc| (1, segment.lengths.fieldnorm(doc))).fold((0, 0), add);
    }
    let blocks = &segment.table.kind_counts[run.blocks.start as usize..run.blocks.end as usize];
    let kinds = blocks.iter().flat_map(|counts| counts.iter().enumerate());
    let admitted = kinds.filter(|(kind, _)| scoped.admits_kind(*kind));
    admitted.map(|(_, counts)| (counts.messages, counts.words)).fold((0, 0), add)
}
