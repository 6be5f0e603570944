//! Splits text into words. An identifier such as `max_age` or `maxAge` yields both its parts and
//! the whole.

use std::collections::VecDeque;
use std::ops::Range;

use rookery_protocol::accents::is_combining;

/// Longer runs are data, not names: they are neither split nor joined, and their terms are cut.
pub const MAX_TOKEN_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A run of letters and digits, with their accents.
    Word,
    /// One character of a script that is written without spaces.
    Character,
    /// Two such characters in a row.
    Pair,
    /// A part of a camelCase word.
    CamelCasePart,
    /// Words joined by `_` or `-`.
    Identifier,
}

impl TokenKind {
    /// Only tokens with a position of their own take part in phrase matching.
    pub fn has_own_position(self) -> bool {
        matches!(self, Self::Word | Self::Character)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub range: Range<usize>,
    pub kind: TokenKind,
    /// Counts words and characters. Other tokens share the position of the word before them.
    pub position: usize,
}

pub struct Tokenizer<'a> {
    text: &'a str,
    at: usize,
    position: usize,
    /// Where the identifier began that the next word continues.
    identifier: Option<usize>,
    /// The last character of an unspaced script.
    character: Option<Range<usize>>,
    queued: VecDeque<(Range<usize>, TokenKind)>,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a str) -> Self {
        let queued = VecDeque::new();
        Self { text, at: 0, position: 0, identifier: None, character: None, queued }
    }

    fn char_at(&self, at: usize) -> Option<char> {
        self.text.get(at..)?.chars().next()
    }

    #[inline]
    fn next_word(&mut self) -> Option<(Range<usize>, TokenKind)> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if byte.is_ascii_alphanumeric() {
                return Some((self.word(), TokenKind::Word));
            } else if byte.is_ascii() {
                self.at += 1;
                continue;
            }
            let character = self.char_at(self.at)?;
            if is_word_letter(character) {
                return Some((self.word(), TokenKind::Word));
            }
            let start = self.at;
            self.at += character.len_utf8();
            if is_letter(character) {
                while let Some(mark) = self.char_at(self.at).filter(|&next| is_combining(next)) {
                    self.at += mark.len_utf8();
                }
                let range = start..self.at;
                let previous = self.character.replace(range.clone());
                if let Some(previous) = previous.filter(|before| before.end == range.start) {
                    self.queued.push_back((previous.start..range.end, TokenKind::Pair));
                }
                return Some((range, TokenKind::Character));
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
                let continues = |&next: &char| is_word_letter(next) || is_combining(next);
                let Some(letter) = self.char_at(end).filter(continues) else {
                    break;
                };
                end += letter.len_utf8();
            }
        }
        self.at = end;
        if inner_capital && end - start <= MAX_TOKEN_BYTES {
            self.queue_camel_case_parts(start..end);
        }
        let joined = matches!(bytes.get(end), Some(b'_' | b'-'))
            && self.char_at(end + 1).is_some_and(is_word_letter);
        if joined {
            self.identifier.get_or_insert(start);
        } else if let Some(first) =
            self.identifier.take().filter(|first| end - first <= MAX_TOKEN_BYTES)
        {
            self.queued.push_back((first..end, TokenKind::Identifier));
        }
        start..end
    }

    /// `parseHTTPReply` has the parts `parse`, `HTTP` and `Reply`; `URLs` has none.
    fn queue_camel_case_parts(&mut self, word: Range<usize>) {
        let bytes = &self.text.as_bytes()[..word.end];
        let lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
        let begins_part = |&at: &usize| {
            bytes[at].is_ascii_uppercase() && (lower(at - 1) || lower(at + 1) && lower(at + 2))
        };
        let mut start = word.start;
        for end in (word.start + 1..word.end).filter(begins_part).chain([word.end]) {
            if (2..word.len()).contains(&(end - start)) {
                self.queued.push_back((start..end, TokenKind::CamelCasePart));
            }
            start = end;
        }
    }
}

impl Iterator for Tokenizer<'_> {
    type Item = Token;

    #[inline]
    fn next(&mut self) -> Option<Token> {
        let (range, kind) = match self.queued.pop_front() {
            Some(queued) => queued,
            None => {
                self.position += 1;
                self.next_word()?
            }
        };
        Some(Token { range, kind, position: self.position })
    }
}

fn is_word_letter(character: char) -> bool {
    let unspaced = matches!(character,
        '\u{1100}'..='\u{11FF}' // the parts of a decomposed Hangul syllable
        | '\u{3005}'..='\u{30FF}' // kana and iteration marks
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

    fn tokens(text: &str) -> String {
        Tokenizer::new(text).map(|token| &text[token.range]).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn identifiers_come_whole_and_in_parts() {
        assert_eq!(tokens("parseHTTPReply(URLs)"), "parseHTTPReply parse HTTP Reply URLs");
        assert_eq!(tokens("--dry-run a/max_age.rs"), "dry run dry-run a max age max_age rs");
        assert_eq!(tokens("größe→sha256"), "größe sha256");
    }

    #[test]
    fn unspaced_scripts_come_singly_and_in_pairs() {
        assert_eq!(tokens("用git提交。好"), "用 git 提 交 提交 好");
    }
}
