//! Recognizes masked text by hashes, so that the text itself is kept nowhere.
//!
//! The key here only keeps organizations apart, and is no secret. Hashes are encrypted before they are stored.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use memchr::memmem;
use rookery_common::ids::OrgId;
use rookery_protocol::redact::texts::{Role, Text};
use serde::{Deserialize, Serialize};

pub const MIN_VALUE: usize = 6;

#[derive(Clone, Copy)]
pub struct Key([u8; 32]);

impl Key {
    pub fn of(org: OrgId) -> Self {
        Self(blake3::derive_key("rookery masks", org.0.as_bytes()))
    }

    fn opening(self, window: &[u8; MIN_VALUE]) -> u16 {
        let [a, b, c, d, e, f] = *window;
        let factor = u64::from_le_bytes(*self.0.first_chunk().unwrap_or(&[1; 8])) | 1;
        (u64::from_le_bytes([a, b, c, d, e, f, 0, 0]).wrapping_mul(factor) >> 48) as u16
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ValuePrint {
    pub length: i32,
    /// 16 bits of a hash of its first bytes, which say where to look.
    pub opening: i32,
    pub print: [u8; 32],
}

impl ValuePrint {
    pub fn of(key: Key, value: &[u8]) -> Option<Self> {
        Some(Self {
            length: value.len().try_into().ok()?,
            opening: key.opening(value.first_chunk()?).into(),
            print: blake3::keyed_hash(&key.0, value).into(),
        })
    }
}

pub fn find_values(key: Key, values: &[ValuePrint], text: &Text, spans: &mut Vec<Range<usize>>) {
    for (at, window) in text.bytes.array_windows().enumerate() {
        let opening = i32::from(key.opening(window));
        let first = values.partition_point(|value| value.opening < opening);
        for value in values[first..].iter().take_while(|value| value.opening == opening) {
            let span = at..at + value.length as usize;
            let candidate = text.bytes.get(span.clone());
            if candidate.is_some_and(|it| blake3::keyed_hash(&key.0, it) == value.print) {
                spans.push(span);
            }
        }
    }
}

/// One line at one place in one string. Nothing in it changes when another line is masked.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MaskedLine {
    /// The stored length of the string that holds the line; 0 in a file of plain text.
    pub frame: i32,
    pub print: i64,
    /// The start and the end of the bytes to mask, unless that is the whole line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<(usize, usize)>,
}

pub struct Line<'a> {
    /// Without the white space around it.
    pub bytes: &'a [u8],
    pub start: usize,
    index: usize,
}

/// The lines that a mask may cover.
pub fn lines<'a>(text: &Text<'a>) -> impl Iterator<Item = Line<'a>> + use<'a> {
    let bytes = if matches!(text.role, Role::Content | Role::Json | Role::Number) {
        text.bytes
    } else {
        &[]
    };
    let mut next = 0;
    let all = bytes.split(|byte| *byte == b'\n').enumerate().map(move |(index, line)| {
        let start = next + line.len() - line.trim_ascii_start().len();
        next += line.len() + 1;
        Line { bytes: line.trim_ascii(), start, index }
    });
    all.filter(|line| !line.bytes.is_empty())
}

impl Line<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.bytes.len()
    }

    fn has_mask(&self) -> bool {
        ["[REDACTED", "******"]
            .iter()
            .any(|mask| memmem::find(self.bytes, mask.as_bytes()).is_some())
    }

    pub fn print(&self, key: Key, text: &Text) -> MaskedLine {
        // A file of plain text arrives in pieces, so a line's index in it is not known.
        let index = text.frame.map_or(0, |_| self.index as u64);
        let mut hasher = blake3::Hasher::new_keyed(&key.0);
        let mut print = [0; 8];
        hasher.update(&index.to_le_bytes()).update(self.bytes).finalize_xof().fill(&mut print);
        MaskedLine { frame: frame(text), print: i64::from_le_bytes(print), part: None }
    }
}

fn frame(text: &Text) -> i32 {
    text.frame.unwrap_or(0) as i32
}

#[derive(Clone, Default)]
pub struct LinePrints {
    frames: HashSet<i32>,
    /// Those in which a line that has a mask in it is masked whole.
    changed_frames: HashSet<i32>,
    /// By the print of the whole line.
    prints: HashMap<MaskedLine, Vec<MaskedLine>>,
}

impl LinePrints {
    pub fn extend(&mut self, prints: impl IntoIterator<Item = MaskedLine>) {
        for print in prints {
            self.frames.insert(print.frame);
            self.prints.entry(MaskedLine { part: None, ..print }).or_default().push(print);
        }
    }

    /// Newer rules on a device may mask part of one of these lines, and so change its hash. All that
    /// is then known of the line is the length of its string.
    pub fn expect_changed(&mut self, prints: &[MaskedLine]) {
        let frames = prints.iter().map(|print| print.frame).filter(|frame| *frame != 0);
        self.changed_frames.extend(frames);
    }

    pub fn find(&self, key: Key, text: &Text, spans: &mut Vec<Range<usize>>) {
        if self.changed_frames.contains(&frame(text)) && text.role == Role::Content {
            spans.extend(lines(text).filter(Line::has_mask).map(|line| line.span()));
        }
        if !self.frames.contains(&frame(text)) {
            return;
        }
        for line in lines(text) {
            for known in self.prints.get(&line.print(key, text)).into_iter().flatten() {
                let (start, end) = known.part.unwrap_or((0, line.bytes.len()));
                spans.push(line.start + start..line.start + end);
            }
        }
    }
}
