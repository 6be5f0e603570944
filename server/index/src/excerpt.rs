//! Lines of a message, and the part of them that a hit shows.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

use crate::block_reader::Message;
use crate::{Cursor, Hit};

/// A longer line is cut to this many bytes.
pub const MAX_EXCERPT_BYTES: usize = 16 * 1024;
/// How much of a cut line precedes its first match.
const LEAD_BYTES: usize = 1024;

/// A line without its break.
pub struct Line {
    pub range: Range<usize>,
    /// Where the next line starts; past the text's end after the last line.
    pub next: usize,
}

/// The line that holds the byte at `at`, counting its break.
pub fn line_at(text: &str, at: usize) -> Line {
    let (head, tail) = text.as_bytes().split_at(at.min(text.len()));
    let start = memrchr(b'\n', head).map_or(0, |found| found + 1);
    let end = head.len() + memchr(b'\n', tail).unwrap_or(tail.len());
    let carriage_return = text.as_bytes()[start..end].ends_with(b"\r");
    Line { range: start..end - usize::from(carriage_return), next: end + 1 }
}

/// Numbers the lines of one text at ascending offsets.
#[derive(Default)]
pub struct LineCounter {
    offset: usize,
    breaks: u32,
}

impl LineCounter {
    pub fn line_of(&mut self, text: &str, offset: usize) -> u32 {
        let skipped = text.as_bytes().get(self.offset..offset).unwrap_or_default();
        self.breaks += memchr_iter(b'\n', skipped).count() as u32;
        self.offset = offset;
        self.breaks + 1
    }
}

/// A hit that shows `shown`, or as much of it as fits around the first of the ascending `matches`.
pub fn hit(
    message: &Message,
    shown: Range<usize>,
    matches: impl Iterator<Item = Range<usize>>,
    lines: &mut LineCounter,
    cursor: Cursor,
) -> Hit {
    let text = message.text;
    let mut matches = matches.peekable();
    let mut window = shown.clone();
    if shown.len() > MAX_EXCERPT_BYTES {
        let first = matches.peek().map_or(shown.start, |first| first.start);
        let start = first.saturating_sub(LEAD_BYTES).clamp(shown.start, shown.end);
        window.start = text.ceil_char_boundary(start);
        window.end = text.floor_char_boundary(shown.end.min(window.start + MAX_EXCERPT_BYTES));
    }
    let relative = |at: usize| at.clamp(window.start, window.end) - window.start;
    let matches = matches
        .take_while(|found| found.start < window.end)
        .map(|found| relative(found.start)..relative(found.end))
        .filter(|found| !found.is_empty());
    Hit {
        session: message.session,
        entry: message.entry.clone(),
        line: lines.line_of(text, window.start),
        text: text.get(window.clone()).unwrap_or_default().to_owned(),
        cut: window != shown,
        matches: matches.collect(),
        before: Vec::new(),
        after: Vec::new(),
        copies: 0,
        score: None,
        cursor,
    }
}

/// Up to `count` lines before the one that holds `at`, in reading order.
pub fn lines_before(text: &str, at: usize, count: u32) -> Vec<String> {
    let previous = |line: &Line| Some(line_at(text, line.range.start.checked_sub(1)?));
    let mut lines = neighbours(text, at, count, previous);
    lines.reverse();
    lines
}

/// Up to `count` lines after the one that holds `at`.
pub fn lines_after(text: &str, at: usize, count: u32) -> Vec<String> {
    neighbours(text, at, count, |line| (line.next < text.len()).then(|| line_at(text, line.next)))
}

fn neighbours(
    text: &str,
    at: usize,
    count: u32,
    step: impl Fn(&Line) -> Option<Line>,
) -> Vec<String> {
    let first = (count > 0).then(|| line_at(text, at));
    let lines = std::iter::successors(first, step).skip(1).take(count as usize);
    let lines = lines.map(|line| &text[line.range]);
    lines.map(|line| line[..line.floor_char_boundary(MAX_EXCERPT_BYTES)].to_owned()).collect()
}
