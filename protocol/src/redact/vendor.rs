//! Tokens that announce their issuer with a prefix.

use super::Secret;
use super::cursor::Cursor;
use super::shape::{self, SAMPLE};
use super::spared::OpaqueFields;

/// In a prefix of four bytes, the third may be this: any lower-case letter.
pub(super) const ANY_LETTER: u8 = b'?';

/// A prefix this long does not turn up by chance, even in gigabytes of base64.
const UNMISTAKABLE_PREFIX: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Alphabet {
    Hex,
    UpperAlphanumeric,
    Alphanumeric,
    Base64,
    Base64Url,
    /// Base64url, which may go on after its padding.
    Padded,
    /// Base64url, in parts joined by dots.
    Dotted,
    /// The rest of a URL's path. The prefix holds the host, and stays visible.
    UrlPath,
}

impl Alphabet {
    pub fn contains(self, byte: u8) -> bool {
        match self {
            Self::Hex => byte.is_ascii_hexdigit(),
            Self::UpperAlphanumeric => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Base64 => shape::is_base64(byte),
            Self::Base64Url => shape::is_base64url(byte),
            Self::Padded => shape::is_base64url(byte) || byte == b'=',
            Self::Dotted => shape::is_base64url(byte) || byte == b'.',
            Self::UrlPath => shape::is_base64url(byte) || matches!(byte, b'/' | b'@'),
        }
    }
}

pub(super) struct Vendor {
    pub kind: &'static str,
    pub prefix: &'static str,
    pub alphabet: Alphabet,
    /// Characters after the prefix. Below the real length, which issuers change without notice.
    pub shortest: usize,
}

impl Vendor {
    pub fn scan(&self, start: Cursor, opaque: &mut OpaqueFields) -> Option<Secret> {
        let mut cursor = self.body(start)?;
        if self.prefix.len() < UNMISTAKABLE_PREFIX && opaque.covers(start) {
            return None;
        }
        let from = if self.alphabet == Alphabet::UrlPath { cursor.at } else { start.at };
        cursor.skip(usize::MAX, |byte| self.alphabet.contains(byte));
        // A last dot ends the sentence, not the token.
        let end = cursor.at - usize::from(cursor.before().ends_with(b"."));
        Some(Secret { span: from..end, kind: self.kind })
    }

    /// Where the part after the prefix begins, if one of this vendor's tokens is at `start`.
    pub fn body<'a>(&self, start: Cursor<'a>) -> Option<Cursor<'a>> {
        let mut body = start;
        for expected in self.prefix.bytes() {
            body.next_if(|char| match expected {
                ANY_LETTER => char.byte.is_ascii_lowercase(),
                _ => char.byte == expected,
            })?;
        }
        let mut end = body;
        let in_alphabet = |byte| self.alphabet.contains(byte);
        if !self.can_start(start) || end.skip(self.shortest, in_alphabet) < self.shortest {
            return None;
        }
        end = body;
        let sample = end.take(SAMPLE, in_alphabet);
        let is_part_of_word = sample.len() < SAMPLE
            && end.peek_byte().is_some_and(|next| next.is_ascii_alphanumeric());
        (!is_part_of_word && self.is_plausible(&sample)).then_some(body)
    }

    fn can_start(&self, start: Cursor) -> bool {
        match (self.prefix.as_bytes(), start.before()) {
            // Telegram's tokens follow the bot's number, which is public.
            ([b':', ..], before) => {
                before.last_chunk::<6>().is_some_and(|id| id.iter().all(u8::is_ascii_digit))
            }
            // So short a prefix also occurs in the middle of hyphenated names.
            (&[_, _] | &[_, _, _], [.., b'-' | b'_']) => start.moved_to(start.at - 1).starts_word(),
            _ => start.starts_word(),
        }
    }

    fn is_plausible(&self, body: &[u8]) -> bool {
        match (self.prefix.len(), self.alphabet) {
            _ if shape::is_filler(body) => false,
            (_, Alphabet::Hex) => true,
            (_, Alphabet::UpperAlphanumeric) if self.kind == "aws" => body.len() <= 24,
            (..=3, _) => shape::is_random(body),
            // Noise can read as words by chance, but a placeholder's words are short.
            _ => {
                !shape::is_wordy(body)
                    || body.split(|byte| b"-_./".contains(byte)).any(|piece| piece.len() >= 16)
            }
        }
    }
}
