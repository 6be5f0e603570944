//! Recognizes masked text by hashes, so that the text itself is kept nowhere.
//!
//! The key here only keeps organizations apart, and is no secret. Hashes are encrypted before they are stored.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use memchr::memmem;
use rookery_common::ids::OrgId;
use rookery_protocol::redact::texts::{Role, Text};
use serde::{Deserialize, Serialize};

pub const MIN_VALUE_BYTES: usize = 6;

#[derive(Clone, Copy)]
pub struct HashKey([u8; 32]);

impl HashKey {
    pub fn of(org: OrgId) -> Self {
        Self(blake3::derive_key("rookery masks", org.0.as_bytes()))
    }

    fn prefix_hash(self, window: &[u8; MIN_VALUE_BYTES]) -> u16 {
        let [a, b, c, d, e, f] = *window;
        let factor = u64::from_le_bytes(*self.0.first_chunk().unwrap_or(&[1; 8])) | 1;
        (u64::from_le_bytes([a, b, c, d, e, f, 0, 0]).wrapping_mul(factor) >> 48) as u16
    }
}

/// Recognizes a masked value in any text. Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct ValueFingerprint {
    pub length: i32,
    /// 16 bits of a hash of its first bytes, which say where to look.
    #[serde(rename = "opening")]
    pub prefix_hash: i32,
    #[serde(rename = "print")]
    pub hash: [u8; 32],
}

impl ValueFingerprint {
    pub fn of(key: HashKey, value: &[u8]) -> Option<Self> {
        Some(Self {
            length: value.len().try_into().ok()?,
            prefix_hash: key.prefix_hash(value.first_chunk()?).into(),
            hash: blake3::keyed_hash(&key.0, value).into(),
        })
    }
}

pub(crate) fn find_values(
    key: HashKey,
    values: &[ValueFingerprint],
    text: &Text,
    spans: &mut Vec<Range<usize>>,
) {
    for (at, window) in text.bytes.array_windows().enumerate() {
        let prefix_hash = i32::from(key.prefix_hash(window));
        let first = values.partition_point(|value| value.prefix_hash < prefix_hash);
        for value in values[first..].iter().take_while(|value| value.prefix_hash == prefix_hash) {
            let span = at..at + value.length as usize;
            let candidate = text.bytes.get(span.clone());
            if candidate.is_some_and(|bytes| blake3::keyed_hash(&key.0, bytes) == value.hash) {
                spans.push(span);
            }
        }
    }
}

/// Recognizes one line at one position in one string, even after other lines have been masked. Its
/// JSON is a stored format.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LineFingerprint {
    /// The stored length of the string that holds the line; 0 in a file of plain text.
    #[serde(rename = "frame")]
    pub string_length: i32,
    #[serde(rename = "print")]
    pub hash: i64,
    /// The start and the end of the bytes to mask, unless that is the whole line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<(usize, usize)>,
}

pub(crate) struct Line<'a> {
    /// Without the white space around it.
    pub bytes: &'a [u8],
    pub start: usize,
    index: usize,
}

/// The lines that a mask may cover.
pub(crate) fn lines<'a>(text: &Text<'a>) -> impl Iterator<Item = Line<'a>> + use<'a> {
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

    pub fn fingerprint(&self, key: HashKey, text: &Text) -> LineFingerprint {
        // A file of plain text arrives in pieces, so a line's index in it is not known.
        let index = text.frame.map_or(0, |_| self.index as u64);
        let mut hasher = blake3::Hasher::new_keyed(&key.0);
        let mut hash = [0; 8];
        hasher.update(&index.to_le_bytes()).update(self.bytes).finalize_xof().fill(&mut hash);
        LineFingerprint {
            string_length: string_length(text),
            hash: i64::from_le_bytes(hash),
            part: None,
        }
    }
}

fn string_length(text: &Text) -> i32 {
    text.frame.unwrap_or(0) as i32
}

/// The masked lines that apply to one session, or to all sessions of one owner.
#[derive(Clone, Default)]
pub(crate) struct MaskedLines {
    /// Only a string of one of these lengths can hold a masked line.
    lengths: HashSet<i32>,
    /// In a string of one of these lengths, a line that already has a mask in it is masked whole.
    changed_lengths: HashSet<i32>,
    /// The key is the fingerprint of the whole line.
    fingerprints: HashMap<LineFingerprint, Vec<LineFingerprint>>,
}

impl MaskedLines {
    pub fn extend(&mut self, fingerprints: impl IntoIterator<Item = LineFingerprint>) {
        for fingerprint in fingerprints {
            self.lengths.insert(fingerprint.string_length);
            self.fingerprints
                .entry(LineFingerprint { part: None, ..fingerprint })
                .or_default()
                .push(fingerprint);
        }
    }

    /// Newer rules on a device may mask part of one of these lines, and so change its hash. All that
    /// is then known of the line is the length of its string.
    pub fn expect_changed(&mut self, fingerprints: &[LineFingerprint]) {
        let lengths = fingerprints
            .iter()
            .map(|fingerprint| fingerprint.string_length)
            .filter(|length| *length != 0);
        self.changed_lengths.extend(lengths);
    }

    pub fn find(&self, key: HashKey, text: &Text, spans: &mut Vec<Range<usize>>) {
        if self.changed_lengths.contains(&string_length(text)) && text.role == Role::Content {
            spans.extend(lines(text).filter(Line::has_mask).map(|line| line.span()));
        }
        if !self.lengths.contains(&string_length(text)) {
            return;
        }
        for line in lines(text) {
            for known in self.fingerprints.get(&line.fingerprint(key, text)).into_iter().flatten() {
                let (start, end) = known.part.unwrap_or((0, line.bytes.len()));
                spans.push(line.start + start..line.start + end);
            }
        }
    }
}
