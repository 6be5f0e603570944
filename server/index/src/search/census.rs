//! The sizes that BM25 compares against. They come from the scope alone, so that a score tells
//! nothing about messages outside it.

use rookery_protocol::Kind;

use crate::storage::layout::KINDS;
use crate::view::{Reach, Slot, View};

/// What people and agents said outranks what they ran, and that outranks what came back.
pub fn kind_weights() -> [f32; KINDS] {
    std::array::from_fn(|place| match Kind::ALL[place] {
        Kind::User | Kind::Assistant | Kind::AgentMessage => 1.0,
        Kind::Thinking | Kind::System => 0.8,
        Kind::ToolCall => 0.6,
        Kind::ToolResult | Kind::Injected => 0.45,
    })
}

pub struct Census {
    pub messages: f32,
    /// In words.
    pub mean_message_length: f32,
    pub sessions: f32,
    /// For each slot, the session's length over the mean.
    pub session_sizes: Vec<f32>,
}

impl Census {
    pub fn take(view: &View) -> Self {
        let mut lengths = vec![0_u64; view.sessions.len()];
        let mut messages = 0_u64;
        let mut count = |slot: Slot, more_messages: u32, more_words: u32| {
            messages += u64::from(more_messages);
            lengths[slot as usize] += u64::from(more_words);
        };
        for part in &view.parts {
            let table = &part.segment.table;
            let masks: [u32; KINDS] =
                std::array::from_fn(|kind| if part.admits_kind(kind) { u32::MAX } else { 0 });
            for (place, &reach) in part.reach.iter().enumerate() {
                match reach {
                    Reach::Nothing => {}
                    Reach::Some(slot) => part
                        .messages_of(&table.blocks[place])
                        .for_each(|doc| count(slot, 1, part.segment.lengths.fieldnorm(doc))),
                    Reach::All(slot) => {
                        let admitted = table.tallies[place].iter().zip(masks);
                        let (messages, words) =
                            admitted.fold((0_u32, 0_u32), |sums, (tally, mask)| {
                                (
                                    sums.0.wrapping_add(tally.messages & mask),
                                    sums.1.wrapping_add(tally.words & mask),
                                )
                            });
                        count(slot, messages, words);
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
