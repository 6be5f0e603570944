//! Chooses the line that stands for a passage.

use std::collections::HashSet;
use std::ops::Range;

use rookery_common::ids::SessionId;
use rookery_index::{Cursor, Hit};
use rookery_protocol::accents::{composed, is_combining};
use rookery_transcript::block::Entry;

/// Shorter words mostly carry grammar.
const MIN_WORD_BYTES: usize = 4;
/// Words that begin alike for this long count as the same.
const STEM_CHARS: usize = 5;

/// Shows the passage's line with the most of the question's words, or else its longest.
pub fn hit(
    session: SessionId,
    entry: &Entry,
    text: &str,
    passage: Range<usize>,
    question: &str,
) -> Hit {
    let asked: HashSet<String> = stems(question).map(|(stem, _)| stem).collect();
    let shared = |line| stems(line).filter(|(stem, _)| asked.contains(stem));
    let rank =
        |line| (shared(line).map(|(stem, _)| stem).collect::<HashSet<_>>().len(), str::len(line));
    let lines = parts(&text[passage.clone()], |character| character == '\n');
    let (offset, line) = lines.max_by_key(|(_, line)| rank(*line)).unwrap_or_default();
    let (before, from_line) = text.split_at(passage.start + offset);
    let lead = before.rsplit('\n').next();
    let trail = from_line[line.len()..].lines().next();
    Hit {
        session: session.into(),
        entry: entry.clone(),
        line: before.matches('\n').count() as u32 + 1,
        text: line.trim_end_matches('\r').to_owned(),
        cut: [lead, trail].into_iter().flatten().any(|rest| !rest.trim().is_empty()),
        matches: shared(line).map(|(_, range)| range).collect(),
        before: Vec::new(),
        after: Vec::new(),
        copies: 0,
        score: None,
        cursor: Cursor(Vec::new()),
    }
}

fn stems(text: &str) -> impl Iterator<Item = (String, Range<usize>)> {
    let words = parts(text, |character| !character.is_alphanumeric() && !is_combining(character))
        .filter(|(_, word)| word.len() >= MIN_WORD_BYTES);
    words.map(|(at, word)| {
        (composed(&word.to_lowercase()).take(STEM_CHARS).collect(), at..at + word.len())
    })
}

/// What lies between separators, with its offset.
fn parts(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive(is_separator).scan(0, move |next, part| {
        let start = std::mem::replace(next, *next + part.len());
        Some((start, part.trim_end_matches(is_separator)))
    })
}
