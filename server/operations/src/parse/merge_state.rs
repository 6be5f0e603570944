//! Decides, message by message, what to store of a session's copies while `merge` reads them.

use std::collections::{HashMap, HashSet, VecDeque};

use rookery_history::numbers::MessageNumbers;
use rookery_transcript::copies::{Format, PoorerCopy, Standing, is_prompt};
use rookery_transcript::{Key, Message, Reply};

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Current,
    Superseded,
    /// It is kept only so that its address can be read, and adds nothing to the digest.
    Replaced,
    Dropped,
}

/// The copy that is being read.
enum Reading {
    Main { is_rewritten: bool },
    Poorer { format: Format, is_current: bool, standings: HashMap<Key, Standing> },
}

pub struct MergeState {
    /// The poorer copies that are still to be read, the richest first.
    unread: VecDeque<PoorerCopy>,
    reading: Reading,
    /// The keys of the messages that are stored, and how many of them are prompts.
    stored: HashSet<Key>,
    prompts: usize,
    /// Whether the copies before this one gave any reply, and whether any copy has.
    had_replies: bool,
    has_replies: bool,
    pub has_later_messages: bool,
}

impl MergeState {
    pub fn new(poorer: Vec<PoorerCopy>) -> Self {
        Self {
            unread: poorer.into(),
            reading: Reading::Main { is_rewritten: false },
            stored: HashSet::new(),
            prompts: 0,
            had_replies: false,
            has_replies: false,
            has_later_messages: false,
        }
    }

    /// `is_rewritten` says that a later generation of the same source is a main copy too.
    pub fn start_main(&mut self, is_rewritten: bool) {
        self.reading = Reading::Main { is_rewritten };
    }

    /// Goes on to the next poorer copy.
    pub fn start_poorer(&mut self, format: Format, is_current: bool) {
        let copy = self.unread.pop_front();
        let standings = copy.map(|copy| copy.standings(self.prompts)).unwrap_or_default();
        self.had_replies = self.has_replies;
        self.reading = Reading::Poorer { format, is_current, standings };
    }

    /// A message that is stored takes over the number that it has in a copy still to be read.
    pub fn treat(&mut self, message: &Message, numbers: &mut MessageNumbers) -> Treatment {
        let treatment = match &self.reading {
            Reading::Main { is_rewritten: true } => Treatment::Superseded,
            Reading::Main { is_rewritten: false } => Treatment::Current,
            Reading::Poorer { format, is_current, standings } => {
                let has_address = !numbers.for_key(message.key).is_empty();
                match standings.get(&message.key).copied().unwrap_or(Standing::Unmatched) {
                    Standing::Matched if self.stored.contains(&message.key) => Treatment::Dropped,
                    Standing::Later if !is_current => Treatment::Replaced,
                    Standing::Later => Treatment::Current,
                    Standing::Unmatched if *format == Format::Export => Treatment::Current,
                    _ if has_address => Treatment::Replaced,
                    _ => Treatment::Dropped,
                }
            }
        };
        let is_poorer = matches!(self.reading, Reading::Poorer { .. });
        self.has_later_messages |= is_poorer && treatment == Treatment::Current;
        if treatment != Treatment::Dropped && self.stored.insert(message.key) {
            self.prompts += usize::from(treatment == Treatment::Current && is_prompt(message));
            for key in self.unread.iter_mut().filter_map(|copy| copy.find(message)) {
                if !self.stored.contains(&key) {
                    numbers.transfer(key, message.key);
                }
            }
        }
        treatment
    }

    /// A poorer copy's tokens count only for its later turns, unless no richer copy has any.
    pub fn counts(&mut self, reply: &Reply) -> bool {
        self.has_replies = true;
        let Reading::Poorer { standings, .. } = &self.reading else { return true };
        !self.had_replies
            || reply.after.and_then(|key| standings.get(&key)) == Some(&Standing::Later)
    }
}
