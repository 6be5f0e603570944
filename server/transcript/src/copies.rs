//! Recognizes one message in two copies of a session that are in different formats, and so share no
//! keys. Cursor writes a chat to a database and to a transcript, and an export may be imported
//! beside the file that it came from.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use rookery_protocol::{Agent, Kind};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::json::Document;
use crate::lines::without_padding;
use crate::{Key, Message, exported};

const MAX_SUBJECT_BYTES: usize = 120;
/// How far from the latest match a message is looked for by its likeness.
const MAX_DISTANCE: usize = 64;

/// From the format that records least to the one that records most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Export,
    CursorText,
    CursorLines,
    CursorAgent,
    /// The harness's own richest record. For Cursor, that is the editor's.
    Native,
}

impl Format {
    /// Tells a source's format by its first bytes.
    pub fn of(agent: Agent, start: &[u8]) -> Self {
        let of_line = |line: &[u8]| {
            let document = Document::prefix(without_padding(line)).ok()?;
            let record = document.root();
            let row = record.get("row");
            Some(match record.get("type").name() {
                _ if exported::is_exported(record.raw()) => Self::Export,
                _ if agent != Agent::Cursor => Self::Native,
                "head" | "gone" => return None,
                "row" if row.is_string() => Self::CursorText,
                "row" if row.get("role").exists() => Self::CursorAgent,
                "row" => Self::Native,
                _ => Self::CursorLines,
            })
        };
        start.split(|byte| *byte == b'\n').find_map(of_line).unwrap_or(Self::Native)
    }
}

/// How a message of a poorer copy stands to the richer copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A richer copy has it too.
    Matched,
    /// It lies among the turns that a richer copy has.
    Unmatched,
    /// It comes after all that the richer copies have, or in a first turn that they have lost.
    Later,
}

struct Known {
    key: Key,
    kind: Kind,
    time: Option<Timestamp>,
    is_prompt: bool,
    fingerprint: u64,
    /// The start of its text, or the value of a call's first argument.
    subject: String,
    is_matched: bool,
}

/// The messages of a poorer copy, without their texts. It is first given all of them with
/// [`Self::add`], and then those of the richer copies with [`Self::find`].
pub struct PoorerCopy {
    format: Format,
    messages: Vec<Known>,
    by_key: HashMap<Key, usize>,
    by_fingerprint: HashMap<u64, VecDeque<usize>>,
    /// Each call's result.
    results: HashMap<Key, usize>,
    /// The key here of each richer message that has been matched.
    matches: HashMap<Key, Key>,
    /// Just after the latest match.
    position: usize,
}

impl PoorerCopy {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            messages: Vec::new(),
            by_key: HashMap::new(),
            by_fingerprint: HashMap::new(),
            results: HashMap::new(),
            matches: HashMap::new(),
            position: 0,
        }
    }

    pub fn add(&mut self, message: &Message) {
        let first_line = message.text.trim().lines().next().unwrap_or_default();
        let subject = match first_line.split_once(": ") {
            Some((name, value)) if message.kind == Kind::ToolCall && !name.contains(' ') => value,
            _ => first_line,
        };
        let known = Known {
            key: message.key,
            kind: message.kind,
            time: message.time,
            is_prompt: is_prompt(message),
            fingerprint: fingerprint(message),
            subject: subject[..subject.floor_char_boundary(MAX_SUBJECT_BYTES)].into(),
            is_matched: false,
        };
        let index = *self.by_key.entry(message.key).or_insert(self.messages.len());
        self.by_fingerprint.entry(known.fingerprint).or_default().push_back(index);
        self.results.extend(message.call.map(|call| (call, index)));
        match self.messages.get_mut(index) {
            Some(earlier) => *earlier = known,
            None => self.messages.push(known),
        }
    }

    /// The key that this copy has for a richer copy's message. Each is given out once.
    pub fn find(&mut self, richer: &Message) -> Option<Key> {
        let is_free = |index: &usize| !self.messages[*index].is_matched;
        let same_key = self.by_key.get(&richer.key).filter(|_| self.format == Format::Export);
        let same_call = richer.call.and_then(|call| self.results.get(self.matches.get(&call)?));
        let index = (same_key.copied().filter(is_free))
            .or(same_call.copied().filter(is_free))
            .or_else(|| self.with_same_text(richer))
            .or_else(|| self.similar(richer))?;
        let known = &mut self.messages[index];
        known.is_matched = true;
        self.matches.insert(richer.key, known.key);
        self.position = index + 1;
        Some(known.key)
    }

    fn with_same_text(&mut self, richer: &Message) -> Option<usize> {
        let fingerprint = fingerprint(richer);
        let candidates = self.by_fingerprint.get_mut(&fingerprint)?;
        // A blank result says too little to be found anywhere but beside its call.
        std::iter::from_fn(|| candidates.pop_front().filter(|_| !richer.text.trim().is_empty()))
            .find(|index| !self.messages[*index].is_matched)
    }

    /// The formats render arguments differently, and a text may have been cut or masked in one.
    fn similar(&self, richer: &Message) -> Option<usize> {
        let before = self.messages[..self.position].iter().rev().take(MAX_DISTANCE);
        let start = self.position - before.take_while(|known| !known.is_prompt).count();
        let after = self.messages[self.position..].iter().take(MAX_DISTANCE);
        let next_prompt = self.position + after.take_while(|known| !known.is_prompt).count();
        (start..self.messages.len().min(next_prompt + 1)).find(|index| {
            let known = &self.messages[*index];
            let is_same_time = self.format == Format::Export && known.time == richer.time;
            let has_subject = !known.subject.is_empty() && richer.text.contains(&known.subject);
            !known.is_matched && known.kind == richer.kind && (is_same_time || has_subject)
        })
    }

    /// How each message stands, once the richer copies have shown this many prompts.
    pub fn standings(&self, richer_prompts: usize) -> HashMap<Key, Standing> {
        let after_matches =
            self.messages.iter().rposition(|known| known.is_matched).map_or(0, |last| last + 1);
        // Cursor's copies word a turn differently, so only a whole further turn is sure to be new.
        let prompts = self.messages.iter().enumerate().filter(|(_, known)| known.is_prompt);
        let mut further = prompts.clone().skip(richer_prompts).map(|(index, _)| index);
        let first_later = match self.format {
            Format::Export => Some(after_matches),
            _ => further.find(|index| *index >= after_matches),
        };
        // A richer copy that has fewer turns may have lost its first ones.
        let first_match = self.messages.iter().position(|known| known.is_matched).unwrap_or(0);
        let is_longer = self.format != Format::Export && prompts.clone().count() > richer_prompts;
        let starts = prompts.map(|(index, _)| index).filter(|index| *index <= first_match);
        let lost_turns = 0..starts.max().filter(|_| is_longer).unwrap_or(0);
        let standing = |(index, known): (usize, &Known)| match first_later {
            _ if known.is_matched => (known.key, Standing::Matched),
            _ if lost_turns.contains(&index) => (known.key, Standing::Later),
            Some(first) if index >= first => (known.key, Standing::Later),
            _ => (known.key, Standing::Unmatched),
        };
        self.messages.iter().enumerate().map(standing).collect()
    }
}

/// Whether the message starts a turn.
pub fn is_prompt(message: &Message) -> bool {
    matches!(message.kind, Kind::User | Kind::AgentMessage) && message.tool.is_none()
}

/// A newer parser may give the same words to another speaker, so most kinds count as one.
fn fingerprint(message: &Message) -> u64 {
    let side = match message.kind {
        Kind::ToolCall => 0,
        Kind::ToolResult => 1,
        Kind::Assistant | Kind::Thinking => 2,
        Kind::User | Kind::AgentMessage | Kind::System | Kind::Injected => 3,
    };
    xxh3_64_with_seed(message.text.trim().as_bytes(), side)
}
