//! Tokens that announce their issuer with a prefix.

use super::Secret;
use super::cursor::Cursor;
use super::exempt::OpaqueFields;
use super::heuristics::{self, SAMPLE_LENGTH};

/// In a prefix of four bytes, the third may be this: any lower-case letter.
pub(super) const ANY_LETTER: u8 = b'?';

/// A prefix this long does not turn up by chance, even in gigabytes of base64.
const DISTINCTIVE_PREFIX_LENGTH: usize = 6;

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
    /// Letters, digits and these.
    With(&'static str),
    /// The rest of a URL's path. The prefix holds the host, and stays visible.
    UrlPath,
}

impl Alphabet {
    pub fn contains(self, byte: u8) -> bool {
        match self {
            Self::Hex => byte.is_ascii_hexdigit(),
            Self::UpperAlphanumeric => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Base64 => heuristics::is_base64(byte),
            Self::Base64Url => heuristics::is_base64url(byte),
            Self::Padded => heuristics::is_base64url(byte) || byte == b'=',
            Self::Dotted => heuristics::is_base64url(byte) || byte == b'.',
            Self::With(symbols) => {
                byte.is_ascii_alphanumeric() || symbols.as_bytes().contains(&byte)
            }
            Self::UrlPath => heuristics::is_base64url(byte) || matches!(byte, b'/' | b'@'),
        }
    }
}

pub(super) struct Vendor {
    pub kind: &'static str,
    pub prefix: &'static str,
    pub alphabet: Alphabet,
    /// Characters after the prefix. Below the real length, which issuers change without notice.
    pub min_length: usize,
    /// What else the first characters after the prefix must be, where the prefix says little.
    pub has_shape: fn(&[u8]) -> bool,
    /// How many letters and digits of the token stand before the prefix, at most.
    pub lead: usize,
}

impl Vendor {
    pub fn scan(&self, start: Cursor, opaque: &mut OpaqueFields) -> Option<Secret> {
        let mut cursor = self.body(start)?;
        if self.prefix.len() < DISTINCTIVE_PREFIX_LENGTH
            && opaque.covers(start, self.is_base64_prefix())
        {
            return None;
        }
        let from =
            if self.alphabet == Alphabet::UrlPath { cursor.at } else { self.lead_start(start) };
        cursor.skip(usize::MAX, |byte| self.alphabet.contains(byte));
        // A last dot ends the sentence, not the token.
        let end = cursor.at - usize::from(cursor.before().ends_with(b"."));
        Some(Secret { span: from..end, kind: self.kind })
    }

    /// Where the part after the prefix begins, if one of this vendor's tokens is at `start`.
    pub fn body<'a>(&self, start: Cursor<'a>) -> Option<Cursor<'a>> {
        // Most triggers fail here, on their case or on a fifth byte.
        let mut pairs = self.prefix.bytes().zip(start.rest());
        let differs = pairs.find(|&(expected, &byte)| expected != byte && expected != ANY_LETTER);
        if differs.is_some_and(|(_, &byte)| byte != b'\\') || !self.can_start(start) {
            return None;
        }
        let mut body = start;
        for expected in self.prefix.bytes() {
            body.next_if(|char| match expected {
                ANY_LETTER => char.byte.is_ascii_lowercase(),
                _ => char.byte == expected,
            })?;
        }
        let mut end = body;
        let in_alphabet = |byte| self.alphabet.contains(byte);
        if end.skip(self.min_length, in_alphabet) < self.min_length {
            return None;
        }
        end = body;
        let sample = end.take(SAMPLE_LENGTH, in_alphabet);
        let is_part_of_word = sample.len() < SAMPLE_LENGTH
            && end.peek_byte().is_some_and(|next| next.is_ascii_alphanumeric());
        let is_token = !is_part_of_word && (self.has_shape)(&sample) && self.is_plausible(&sample);
        (is_token && !self.is_in_base64(start, end)).then_some(body)
    }

    fn lead_start(&self, prefix: Cursor) -> usize {
        let is_in_lead = |byte: &&u8| byte.is_ascii_alphanumeric();
        let length = prefix.before().iter().rev().take(self.lead).take_while(is_in_lead).count();
        let start = prefix.at - length;
        // The letters and digits of an escape stay.
        let mut starts = (start.saturating_sub(4)..prefix.at).map(|at| prefix.moved_to(at));
        let escape_end = |letter: Cursor| letter.at + if letter.rest()[0] == b'u' { 5 } else { 1 };
        let escape = starts.rfind(|letter| letter.is_inside_escape());
        escape.map_or(start, escape_end).clamp(start, prefix.at)
    }

    /// A short prefix of letters turns up by chance between the slashes of base64.
    fn is_in_base64(&self, start: Cursor, end: Cursor) -> bool {
        let lead = &start.before()[start.at.saturating_sub(32)..];
        let follows_noise = lead.len() == 32
            && lead.iter().all(|&byte| heuristics::is_base64url(byte) || b"+/".contains(&byte))
            && heuristics::is_random(lead)
            && !heuristics::is_hex(&lead[..31]);
        self.is_base64_prefix() && (follows_noise || end.peek_byte() == Some(b'+'))
    }

    fn is_base64_prefix(&self) -> bool {
        self.prefix.len() < DISTINCTIVE_PREFIX_LENGTH
            && self.prefix.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    fn can_start(&self, start: Cursor) -> bool {
        match (self.prefix.as_bytes(), start.before()) {
            // Telegram's tokens follow the bot's number, which is public.
            ([b':', ..], before) => {
                before.last_chunk::<6>().is_some_and(|id| id.iter().all(u8::is_ascii_digit))
            }
            _ if self.lead > 0 => start.before().last().is_some_and(u8::is_ascii_graphic),
            // So short a prefix also occurs in the middle of hyphenated names.
            (&[_, _] | &[_, _, _], [.., b'-' | b'_']) => start.moved_to(start.at - 1).starts_word(),
            _ => start.starts_word(),
        }
    }

    fn is_plausible(&self, body: &[u8]) -> bool {
        match (self.prefix.len(), self.alphabet) {
            _ if heuristics::is_filler(body) => false,
            (_, Alphabet::Hex) => true,
            (_, Alphabet::UpperAlphanumeric) if self.kind == "aws" => body.len() <= 24,
            _ if self.kind == "1password" => true,
            _ if self.lead > 0 => !heuristics::is_word_like(body) || heuristics::is_noisy(body),
            (..=3, _) => heuristics::is_random(body),
            // Noise can read as words by chance, but a placeholder's words are short.
            _ => {
                !heuristics::is_word_like(body)
                    || heuristics::is_noisy(body)
                    || body.split(|byte| b"-_./".contains(byte)).any(|piece| piece.len() >= 16)
            }
        }
    }
}

/// `APP_ID|SECRET`, from the last three digits of the app's number.
pub(super) fn facebook(digits: Cursor) -> Option<Secret> {
    let mut cursor = digits.moved_to(digits.at + 3);
    let id = cursor.before().last_chunk::<15>()?;
    (cursor.rest()[0] == b'|' && id.iter().all(u8::is_ascii_digit)).then_some(())?;
    cursor.at += 1;
    let start = cursor.at;
    let secret = cursor.take(SAMPLE_LENGTH, heuristics::is_base64url);
    let is_uuid = secret.len() == 36 && heuristics::is_hex(&secret);
    ((27..=40).contains(&secret.len()) && !is_uuid && heuristics::is_random(&secret))
        .then_some(Secret { span: start..cursor.at, kind: "facebook" })
}

/// Microsoft Entra's client secrets have a digit and `Q~` after their first three characters.
pub(super) fn entra(digit: Cursor) -> Option<Secret> {
    let is_in_secret = |byte| heuristics::is_base64url(byte) || b".~".contains(&byte);
    let start = digit.moved_to(digit.at.checked_sub(3)?);
    let mut end = start;
    let secret = end.take(SAMPLE_LENGTH, is_in_secret);
    let is_secret = (37..=41).contains(&secret.len()) && digit.rest()[1..].starts_with(b"Q~");
    (is_secret && start.starts_word() && !heuristics::is_filler(&secret))
        .then_some(Secret { span: start.at..end.at, kind: "entra" })
}

/// MaxMind's licence keys end with their mark.
pub(super) fn maxmind(mark: Cursor) -> Option<Secret> {
    let key = mark.before().last_chunk::<36>()?;
    let is_key = key[6] == b'_' && key.iter().all(|&byte| heuristics::is_identifier(byte));
    let start = mark.moved_to(mark.at - key.len());
    (is_key
        && mark.rest().starts_with(b"_mmk")
        && start.starts_word()
        && heuristics::is_random(key))
    .then_some(Secret { span: start.at..mark.at + 4, kind: "maxmind" })
}

/// Version 1 of the rules left the half after a Sentry token's `_`, which stored history holds.
pub(super) fn sentry_remainder(stars: Cursor) -> Option<Secret> {
    let mut cursor = stars;
    cursor.eat("***_").then_some(())?;
    let length = stars.before().iter().rev().take_while(|&&byte| byte == b'*').count();
    stars.before()[..stars.at - length].ends_with(b"[REDACTED:sentry]").then_some(())?;
    let start = cursor.at;
    (cursor.skip(usize::MAX, heuristics::is_base64) >= 20)
        .then_some(Secret { span: start..cursor.at, kind: "sentry" })
}
