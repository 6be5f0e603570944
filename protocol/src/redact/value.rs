//! Reads the value after a name or a flag, and judges whether it is a secret.

use super::Secret;
use super::cursor::{Char, Cursor, SYMBOL};
use super::heuristics::{self, SAMPLE_LENGTH};

/// How much a value must look like a secret. The more its context says, the lower the
/// threshold.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Threshold {
    /// Nothing but a password stands here.
    Anything,
    /// A person may have chosen it.
    Password,
    /// A machine issued it, so it is not just words.
    Token,
    /// It stands under a service's name alone, as its version or its region might.
    Service,
    /// The context is only a hint.
    Noise,
}

/// Values that are made of these words describe a secret, or its absence.
const DESCRIPTIVE_WORDS: &str = "password passwd pass pwd pw passphrase secret token key api access auth \
    credential credentials user username my the a some new old test value string str text true \
    false null none nil undefined required optional boolean number object unknown default empty \
    invalid wrong missing unset not set bearer basic x oauth include omit same origin inherit \
    write read yes no enabled disabled env name id client prompt stdin latest";

impl Threshold {
    pub fn is_met_by(self, value: &[u8]) -> bool {
        let is_shaped_right = match self {
            Self::Anything => !value.is_empty(),
            Self::Password => value.len() >= 6,
            Self::Token => value.len() >= 8 && is_one_token(value) && is_machine_generated(value),
            Self::Service => {
                let mut pieces = value.split(|byte| !byte.is_ascii_alphanumeric());
                let is_generated = |piece: &[u8]| {
                    piece.len() >= 8
                        && heuristics::has_digit(piece)
                        && !heuristics::is_word_like(piece)
                };
                value.len() >= 14
                    && is_one_token(value)
                    && (heuristics::is_noisy(value) || pieces.any(is_generated))
            }
            Self::Noise => is_one_token(value) && heuristics::is_random(value),
        };
        let names_variable = heuristics::is_upper_snake(value)
            && value.contains(&b'_')
            && !heuristics::is_random(value);
        let is_description = value.is_ascii()
            && heuristics::words(value).all(|word| heuristics::is_listed(DESCRIPTIVE_WORDS, word));
        is_shaped_right
            && !heuristics::is_placeholder(value)
            && !heuristics::is_location(value)
            && !names_variable
            && !is_description
    }
}

fn is_one_token(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_graphic() && !b"(){}[]<>\\\"".contains(byte))
}

fn is_machine_generated(value: &[u8]) -> bool {
    let has_letter = value.iter().any(u8::is_ascii_alphabetic);
    let is_unbroken = value.iter().all(u8::is_ascii_alphanumeric);
    match heuristics::has_digit(value) {
        _ if heuristics::is_gibberish(value) => true,
        true if has_letter => is_unbroken || !heuristics::is_word_like(value),
        _ => {
            value.len() >= 16
                && (is_unbroken && !heuristics::is_word_like(value) || heuristics::is_random(value))
        }
    }
}

/// What ends a value.
#[derive(Clone, Copy)]
enum End {
    Quote(Char),
    /// A blank, a quote or any separator.
    Separator,
    /// The same, but a password may have separators inside.
    LastSeparator,
    /// Whatever is no letter or digit, after a start in a script that has no spaces.
    Punctuation,
}

pub(super) struct Value<'a> {
    start: usize,
    end: End,
    /// The first characters, unescaped.
    pub sample: Vec<u8>,
    /// Just after the sample.
    pub cursor: Cursor<'a>,
}

impl<'a> Value<'a> {
    /// Reads a quoted or a bare value.
    pub fn read(mut cursor: Cursor<'a>, threshold: Threshold) -> Option<Self> {
        let Some(quote) = open_quote(&mut cursor)? else {
            return Some(Self::bare(cursor, threshold));
        };
        let value = Self::sampled(cursor, End::Quote(quote));
        let is_closed = value.cursor.peek().is_none_or(|char| char.byte == quote.byte);
        Some(if is_closed || value.sample.len() == SAMPLE_LENGTH {
            value
        } else {
            Self::bare(cursor, threshold)
        })
    }

    pub fn bare(cursor: Cursor<'a>, threshold: Threshold) -> Self {
        let is_ideographic = cursor.peek_byte().is_some_and(|first| first >= SYMBOL);
        let end = match threshold {
            Threshold::Anything | Threshold::Password if is_ideographic => End::Punctuation,
            Threshold::Anything | Threshold::Password => End::LastSeparator,
            _ => End::Separator,
        };
        Self::sampled(cursor, end)
    }

    fn sampled(cursor: Cursor<'a>, end: End) -> Self {
        let mut value = Self { start: cursor.at, end, sample: Vec::new(), cursor };
        value.sample = (0..SAMPLE_LENGTH).map_while(|_| value.next_byte()).collect();
        value
    }

    /// The part of this value from `cursor` on.
    pub fn resumed_at(&self, cursor: Cursor<'a>) -> Self {
        Self::sampled(cursor, self.end)
    }

    pub fn is_quoted(&self) -> bool {
        matches!(self.end, End::Quote(_))
    }

    /// The sample, with its letters outside ASCII.
    pub fn text(&self) -> String {
        let mut cursor = self.cursor.moved_to(self.start);
        std::iter::from_fn(|| (cursor.at < self.cursor.at).then(|| cursor.next_letter())?).collect()
    }

    /// The whole value, if it meets `threshold`.
    pub fn secret_if(self, threshold: Threshold, kind: &'static str) -> Option<Secret> {
        threshold.is_met_by(&self.sample).then(|| self.whole(kind))
    }

    pub fn whole(mut self, kind: &'static str) -> Secret {
        while self.next_byte().is_some() {}
        Secret { span: self.start..self.cursor.at, kind }
    }

    fn next_byte(&mut self) -> Option<u8> {
        let mut after = self.cursor;
        let char = after.next_char()?;
        let is_inside = match (self.end, char.byte) {
            // What is escaped more deeply than the string's own quotes is its content.
            (End::Quote(quote), b'"') => quote.byte == b'"' && char.depth > quote.depth,
            (End::Quote(quote), ..b' ') => quote.byte == b'"' && char.depth > quote.depth + 1,
            (End::Quote(quote), byte) => byte != quote.byte,
            (End::Punctuation, 0xc0..) => { self.cursor }.next_letter()?.is_alphanumeric(),
            (_, ..=b' ' | b'"' | b'\'' | b'`' | b'\\' | SYMBOL..) => false,
            // `42|…` is an id and its secret.
            (End::Separator, b'|') => {
                let id = &self.cursor.bytes[self.start..self.cursor.at];
                !id.is_empty()
                    && id.iter().all(u8::is_ascii_digit)
                    && after.peek_byte().is_some_and(heuristics::is_base64url)
            }
            (end, b'&' | b';' | b',' | b'|' | b')' | b']' | b'}' | b'<' | b'>') => {
                matches!(end, End::LastSeparator) && password_continues(after)
            }
            _ => true,
        };
        is_inside.then(|| {
            self.cursor = after;
            char.byte
        })
    }
}

/// Passes the quote that opens a value, if there is one. `None` if that quote is no opening.
///
/// In JSON, only a blank or punctuation follows a closing quote. Refusing those, and values that
/// are JSON themselves, is what keeps masks inside strings at every level.
pub(super) fn open_quote(cursor: &mut Cursor) -> Option<Option<Char>> {
    let Some(quote) = cursor.next_if(|char| b"\"'`".contains(&char.byte)) else {
        return Some(None);
    };
    let first = cursor.peek_byte()?;
    (first > b' ' && !b",:;)]}[{\"".contains(&first)).then_some(Some(quote))
}

/// After a separator: whether more of the password follows, rather than the next field.
fn password_continues(mut cursor: Cursor) -> bool {
    cursor.skip(4, |byte| b"!@#$%^*".contains(&byte)) > 0 || {
        let length = cursor.skip(32, heuristics::is_base64url);
        let is_two_word_name = cursor.eat(" I") && cursor.eat_any(b"dD");
        length > 0 && !is_two_word_name && !cursor.eat_any(b"=:")
    }
}
