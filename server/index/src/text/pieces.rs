//! Finds the words of a text, and the smaller and larger pieces that identifiers also match by.

use std::collections::VecDeque;
use std::ops::Range;

/// Longer runs are data, not names: they are neither split nor joined, and their terms are cut.
pub const MAX_PIECE_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A run of letters and digits.
    Word,
    /// One character of a script that is written without spaces.
    Character,
    /// Two such characters in a row.
    Pair,
    /// A part of a camelCase word.
    Hump,
    /// Words joined by `_` or `-`.
    Identifier,
}

impl Role {
    /// Whether it takes a position of its own, and so is a step in a phrase.
    pub fn is_step(self) -> bool {
        matches!(self, Self::Word | Self::Character)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub range: Range<usize>,
    pub role: Role,
    /// Counts words and characters. Other pieces share the position of the step before them.
    pub position: usize,
}

pub struct Pieces<'a> {
    text: &'a str,
    at: usize,
    position: usize,
    /// Where the identifier began that the next word continues.
    identifier: Option<usize>,
    /// The last character of an unspaced script.
    character: Option<Range<usize>>,
    queued: VecDeque<(Range<usize>, Role)>,
}

impl<'a> Pieces<'a> {
    pub fn new(text: &'a str) -> Self {
        let queued = VecDeque::new();
        Self { text, at: 0, position: 0, identifier: None, character: None, queued }
    }

    fn char_at(&self, at: usize) -> Option<char> {
        self.text.get(at..)?.chars().next()
    }

    #[inline]
    fn next_step(&mut self) -> Option<(Range<usize>, Role)> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if byte.is_ascii_alphanumeric() {
                return Some((self.word(), Role::Word));
            } else if byte.is_ascii() {
                self.at += 1;
                continue;
            }
            let character = self.char_at(self.at)?;
            if is_word_letter(character) {
                return Some((self.word(), Role::Word));
            }
            let range = self.at..self.at + character.len_utf8();
            self.at = range.end;
            if is_letter(character) {
                let previous = self.character.replace(range.clone());
                if let Some(previous) = previous.filter(|it| it.end == range.start) {
                    self.queued.push_back((previous.start..range.end, Role::Pair));
                }
                return Some((range, Role::Character));
            }
        }
    }

    #[inline]
    fn word(&mut self) -> Range<usize> {
        let bytes = self.text.as_bytes();
        let start = self.at;
        let mut end = start;
        let mut inner_capital = false;
        while let Some(&byte) = bytes.get(end) {
            if byte.is_ascii_lowercase() || byte.is_ascii_digit() {
                end += 1;
            } else if byte.is_ascii_uppercase() {
                inner_capital |= end > start;
                end += 1;
            } else if byte.is_ascii() {
                break;
            } else {
                let Some(letter) = self.char_at(end).filter(|&it| is_word_letter(it)) else {
                    break;
                };
                end += letter.len_utf8();
            }
        }
        self.at = end;
        if inner_capital && end - start <= MAX_PIECE_BYTES {
            self.queue_humps(start..end);
        }
        let joined = matches!(bytes.get(end), Some(b'_' | b'-'))
            && self.char_at(end + 1).is_some_and(is_word_letter);
        if joined {
            self.identifier.get_or_insert(start);
        } else if let Some(first) = self.identifier.take().filter(|it| end - it <= MAX_PIECE_BYTES)
        {
            self.queued.push_back((first..end, Role::Identifier));
        }
        start..end
    }

    /// `parseHTTPReply` has the humps `parse`, `HTTP` and `Reply`; `URLs` has none.
    fn queue_humps(&mut self, word: Range<usize>) {
        let bytes = &self.text.as_bytes()[..word.end];
        let lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
        let begins_hump = |&at: &usize| {
            bytes[at].is_ascii_uppercase() && (lower(at - 1) || lower(at + 1) && lower(at + 2))
        };
        let mut start = word.start;
        for end in (word.start + 1..word.end).filter(begins_hump).chain([word.end]) {
            if (2..word.len()).contains(&(end - start)) {
                self.queued.push_back((start..end, Role::Hump));
            }
            start = end;
        }
    }
}

impl Iterator for Pieces<'_> {
    type Item = Piece;

    #[inline]
    fn next(&mut self) -> Option<Piece> {
        let (range, role) = match self.queued.pop_front() {
            Some(queued) => queued,
            None => {
                self.position += 1;
                self.next_step()?
            }
        };
        Some(Piece { range, role, position: self.position })
    }
}

fn is_word_letter(character: char) -> bool {
    let unspaced = matches!(character,
        '\u{3005}'..='\u{30FF}' // kana and iteration marks
        | '\u{31F0}'..='\u{31FF}'
        | '\u{3400}'..='\u{9FFF}' // Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul, whose particles join their nouns
        | '\u{F900}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FF9F}'
        | '\u{20000}'..='\u{3FFFF}');
    !unspaced && is_letter(character)
}

fn is_letter(character: char) -> bool {
    // Output is full of arrows and box drawing, and the general lookup is slow.
    !matches!(character, '\u{2190}'..='\u{2BFF}') && character.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(text: &str) -> String {
        Pieces::new(text).map(|piece| &text[piece.range]).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn identifiers_come_whole_and_in_parts() {
        assert_eq!(pieces("parseHTTPReply(URLs)"), "parseHTTPReply parse HTTP Reply URLs");
        assert_eq!(pieces("--dry-run a/max_age.rs"), "dry run dry-run a max age max_age rs");
        assert_eq!(pieces("größe→sha256"), "größe sha256");
    }

    #[test]
    fn unspaced_scripts_come_singly_and_in_pairs() {
        assert_eq!(pieces("用git提交。好"), "用 git 提 交 提交 好");
    }
}
