//! The corpus statistics that BM25 needs. They are taken from the query's scope alone, so that a
//! score reveals nothing about messages outside it.

use rookery_protocol::Kind;

use crate::scoped::{Coverage, ScopedIndex, SessionOrd};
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

pub struct ScopeStats {
    pub messages: f32,
    /// In words.
    pub mean_message_length: f32,
    pub sessions: f32,
    /// Each session's length divided by the mean.
    pub session_sizes: Vec<f32>,
}

impl ScopeStats {
    pub fn of(index: &ScopedIndex) -> Self {
        let mut lengths = vec![0_u64; index.sessions.len()];
        let mut messages = 0_u64;
        let mut count = |session_ord: SessionOrd, more_messages: u32, more_words: u32| {
            messages += u64::from(more_messages);
            lengths[session_ord as usize] += u64::from(more_words);
        };
        for scoped in &index.segments {
            let table = &scoped.segment.table;
            let masks: [u32; KINDS] =
                std::array::from_fn(|kind| if scoped.admits_kind(kind) { u32::MAX } else { 0 });
            for (block, &coverage) in scoped.coverage.iter().enumerate() {
                match coverage {
                    Coverage::Excluded => {}
                    Coverage::Partial(session_ord) => {
                        scoped.messages_of(&table.blocks[block]).for_each(|doc| {
                            count(session_ord, 1, scoped.segment.lengths.fieldnorm(doc))
                        })
                    }
                    Coverage::Full(session_ord) => {
                        let admitted = table.kind_counts[block].iter().zip(masks);
                        let (messages, words) =
                            admitted.fold((0_u32, 0_u32), |sums, (counts, mask)| {
                                (
                                    sums.0.wrapping_add(counts.messages & mask),
                                    sums.1.wrapping_add(counts.words & mask),
                                )
                            });
                        count(session_ord, messages, words);
                    }
                }
            }
        }
        let words = lengths.iter().sum::<u64>().max(1) as f32;
        let sessions = lengths.iter().filter(|&&length| length > 0).count() as f32;
        Self {
            messages: messages as f32,
            mean_message_length: words / messages.max(1) as f32,
            sessions,
            session_sizes: lengths.iter().map(|&length| length as f32 * sessions / words).collect(),
        }
    }
}
