//! Passes each unescaped string in some bytes to a callback, and masks the spans that it returns.
//!
//! The built-in rules read through escapes as they go. Patterns and hashes cannot, so they are
//! given each string unescaped, at every level of nesting.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2};

use super::{Syntax, mask};

const MAX_DEPTH: usize = 6;
/// Between two strings there is mostly just punctuation.
const MIN_GAP: usize = 4;

/// Members whose values hold a record together.
const STRUCTURE: [&str; 22] = [
    "type",
    "subtype",
    "role",
    "id",
    "uuid",
    "parentUuid",
    "sessionId",
    "sessionID",
    "messageID",
    "callID",
    "call_id",
    "tool_use_id",
    "requestId",
    "agentId",
    "timestamp",
    "cwd",
    "gitBranch",
    "model",
    "name",
    "tool",
    "status",
    "table",
];

/// Members whose values are a tool's own, so that nothing in them is structure.
const PAYLOADS: [&str; 6] = ["input", "arguments", "args", "output", "toolUseResult", "response"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Content,
    /// Valid JSON, whose strings are shown next.
    Json,
    /// A member's name, or a value such as a record's id or type.
    Structure,
    /// What lies between strings: numbers, or a line that is not JSON.
    Gap,
    /// The digits of a number in a tool's input or output.
    Number,
}

pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub role: Role,
    /// The stored length of the outermost string around it, which no mask changes.
    pub frame: Option<usize>,
}

type Spans = Vec<Range<usize>>;

/// Masks the spans that `find` gives for each text, and returns how many masks were written.
pub fn mask_texts(
    bytes: &mut [u8],
    syntax: Syntax,
    kind: &str,
    find: &mut dyn FnMut(&Text, &mut Spans),
) -> usize {
    let found = find_in_texts(bytes, syntax, find).into_iter();
    let write = |(span, role): (Range<usize>, Role)| mask::overwrite(&mut bytes[span], kind, role);
    found.map(write).filter(|&is_new| is_new).count()
}

/// Where in `bytes` the spans lie that `find` gives.
pub fn find_in_texts(
    bytes: &[u8],
    syntax: Syntax,
    find: &mut dyn FnMut(&Text, &mut Spans),
) -> Vec<(Range<usize>, Role)> {
    let mut walker = Walker { find, found: Vec::new(), in_payload: false };
    match syntax {
        Syntax::Json => {
            for piece in crate::cut_off::pieces(bytes) {
                walker.shifted(piece.start, |walker| walker.json(&bytes[piece], None, 0));
            }
        }
        Syntax::Text => walker.text(Text { bytes, role: Role::Content, frame: None }, 0),
    }
    // Of masks that overlap, the widest is written alone.
    walker.found.sort_by_key(|(span, _)| (span.start, usize::MAX - span.end));
    walker.found.dedup_by(|(next, _), (kept, _)| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    walker.found
}

struct Walker<'a> {
    find: &'a mut dyn FnMut(&Text, &mut Spans),
    found: Vec<(Range<usize>, Role)>,
    in_payload: bool,
}

impl Walker<'_> {
    fn json(&mut self, bytes: &[u8], frame: Option<usize>, depth: usize) {
        let mut at = 0;
        let mut member = &b""[..];
        let was_in_payload = self.in_payload;
        // How many brackets are open in the payload at hand.
        let mut open_brackets: Option<usize> = None;
        while at < bytes.len() {
            let open = memchr(b'"', &bytes[at..]).map_or(bytes.len(), |quote| at + quote);
            self.shifted(at, |walker| walker.gap(&bytes[at..open], frame));
            for byte in &bytes[at..open] {
                open_brackets = match (byte, open_brackets) {
                    (b'{' | b'[', Some(count)) => Some(count + 1),
                    (b'}' | b']', Some(count)) => count.checked_sub(1),
                    (b',' | b'\n', Some(0)) => None,
                    _ => open_brackets,
                };
            }
            self.in_payload = was_in_payload || open_brackets.is_some();
            let Some(rest) = bytes.get(open + 1..) else { break };
            let string = &rest[..string_length(rest)];
            at = open + string.len() + 2;
            let is_among =
                |names: &[&str], name| names.iter().any(|known| known.as_bytes() == name);
            let is_name =
                bytes.get(at..).is_some_and(|after| after.trim_ascii_start().starts_with(b":"));
            let is_structure = is_name || (!self.in_payload && is_among(&STRUCTURE, member));
            member = if is_name { string } else { b"" };
            open_brackets = open_brackets.or(is_among(&PAYLOADS, member).then_some(0));
            let role = if is_structure { Role::Structure } else { Role::Content };
            let text = Text { bytes: string, role, frame: frame.or(Some(string.len())) };
            self.shifted(open + 1, |walker| walker.escaped(text, depth + 1));
        }
        self.in_payload = was_in_payload;
    }

    fn gap(&mut self, bytes: &[u8], frame: Option<usize>) {
        if bytes.len() < MIN_GAP {
            return;
        }
        self.search(&Text { bytes, role: Role::Gap, frame });
        let mut at = 0;
        for digits in bytes.split(|byte| !byte.is_ascii_digit()) {
            if self.in_payload && digits.len() >= MIN_GAP {
                let number =
                    Text { bytes: digits, role: Role::Number, frame: frame.or(Some(digits.len())) };
                self.shifted(at, |walker| walker.search(&number));
            }
            at += digits.len() + 1;
        }
    }

    fn text(&mut self, text: Text, depth: usize) {
        let is_json = depth < MAX_DEPTH
            && matches!(text.bytes.trim_ascii_start(), [b'{' | b'[', ..])
            && serde_json::from_slice::<serde::de::IgnoredAny>(text.bytes).is_ok();
        if is_json {
            self.search(&Text { role: Role::Json, ..text });
            return self.json(text.bytes, text.frame, depth);
        }
        self.search(&text);
        if depth < MAX_DEPTH && escapes(text.bytes).next().is_some() {
            self.escaped(text, depth + 1);
        }
    }

    fn escaped(&mut self, text: Text, depth: usize) {
        let first = self.found.len();
        self.text(Text { bytes: &unescape(text.bytes), ..text }, depth);
        if self.found.len() == first {
            return;
        }
        // After each escape, where the text has got to and how much shorter it has become.
        let mut shrunk = 0;
        let marks: Vec<(usize, usize)> = escapes(text.bytes)
            .map(|(span, char)| {
                shrunk += span.len() - char.len_utf8();
                (span.end - shrunk, shrunk)
            })
            .collect();
        let stored = |at: usize| {
            at + marks[..marks.partition_point(|mark| mark.0 <= at)].last().map_or(0, |mark| mark.1)
        };
        for (span, _) in &mut self.found[first..] {
            *span = stored(span.start)..stored(span.end);
        }
    }

    fn shifted(&mut self, by: usize, visit: impl FnOnce(&mut Self)) {
        let first = self.found.len();
        visit(self);
        self.found[first..].iter_mut().for_each(|(span, _)| *span = span.start + by..span.end + by);
    }

    /// Keeps whole characters, and leaves line breaks in place.
    fn search(&mut self, text: &Text) {
        let mut spans = Vec::new();
        (self.find)(text, &mut spans);
        let is_inside = |at: usize| text.bytes.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
        for span in spans {
            let mut start = (0..=span.start).rev().find(|at| !is_inside(*at)).unwrap_or(0);
            let end = (span.end..).find(|at| !is_inside(*at)).unwrap_or(span.end);
            let covered = text.bytes.get(start..end).unwrap_or_default();
            for line in covered.split(|byte| matches!(byte, b'\n' | b'\r')) {
                self.found
                    .extend((!line.is_empty()).then(|| (start..start + line.len(), text.role)));
                start += line.len() + 1;
            }
        }
    }
}

/// Up to its closing quote, or the end of its line if it has none.
fn string_length(rest: &[u8]) -> usize {
    let mut at = 0;
    while let Some(next) = rest.get(at..).and_then(|unread| memchr2(b'"', b'\\', unread)) {
        if rest[at + next] == b'"' {
            return memchr(b'\n', &rest[..at + next]).unwrap_or(at + next);
        }
        at += next + 2;
    }
    memchr(b'\n', rest).unwrap_or(rest.len())
}

fn unescape(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut plain = Vec::new();
    let mut copied = 0;
    for (span, char) in escapes(bytes) {
        plain.extend_from_slice(&bytes[copied..span.start]);
        plain.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes());
        copied = span.end;
    }
    if copied == 0 {
        return Cow::Borrowed(bytes);
    }
    plain.extend_from_slice(&bytes[copied..]);
    Cow::Owned(plain)
}

/// A backslash that starts no JSON escape is an ordinary character.
fn escapes(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr(b'\\', bytes.get(at..)?)?;
            let escape = escape(&bytes[start..]);
            at = start + escape.map_or(1, |(length, _)| length);
            if let Some((_, char)) = escape {
                return Some((start..at, char));
            }
        }
    })
}

fn escape(bytes: &[u8]) -> Option<(usize, char)> {
    let simple = b"\"\\/bfnrt".iter().zip("\"\\/\x08\x0c\n\r\t".chars());
    if let Some((_, char)) = simple.into_iter().find(|(letter, _)| bytes.get(1) == Some(letter)) {
        return Some((2, char));
    }
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits
            .iter()
            .try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    let char = char::decode_utf16([Some(unit(0)?), unit(6)].into_iter().flatten()).next()?;
    Some(char.map_or((6, char::REPLACEMENT_CHARACTER), |char| (6 * char.len_utf16(), char)))
}
