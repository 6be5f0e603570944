//! Formats untrusted text for display, so that its control characters cannot act on a terminal.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Code, Problem};

/// Replaces control characters, but for tabs and line breaks, with pictures or escapes.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.chars().any(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        match character {
            '\0'..='\x1f' if needs_escape(character) => {
                shown.extend(char::from_u32(0x2400 + u32::from(character)));
            }
            _ if needs_escape(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    Cow::Owned(shown)
}

fn needs_escape(character: char) -> bool {
    let changes_layout = matches!(
        character,
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}'
    );
    changes_layout || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// The longest prefix of at most `bytes` that ends on a character boundary.
pub fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Visible text on one line of about `bytes` at most, with an ellipsis where it was cut.
pub fn one_line(text: &str, bytes: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(&visible(prefix(word, bytes + 4)));
        if line.len() > bytes {
            return format!("{}…", prefix(&line, bytes).trim_end());
        }
    }
    line
}

/// Names the encoding of a file that starts as UTF-16 or UTF-32 does: with a byte order mark, or
/// with an ASCII character and its padding.
pub fn wide_encoding(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32"),
        [1..0x80, 0, 0, 0, ..] | [0, 0, 0, 1..0x80, ..] => Some("UTF-32"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..0x80, 0, ..] | [0, 1..0x80, ..] => Some("UTF-16"),
        _ => None,
    }
}

/// A copy of a request with each of its texts rewritten.
pub fn rewrite_strings<T: Serialize + DeserializeOwned>(
    request: &T,
    rewrite: &dyn Fn(&mut String),
) -> Result<T, Problem> {
    fn visit(value: &mut Value, rewrite: &dyn Fn(&mut String)) {
        match value {
            Value::String(text) => rewrite(text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, rewrite)),
            Value::Object(fields) => fields.values_mut().for_each(|field| visit(field, rewrite)),
            _ => {}
        }
    }
    let rewritten = serde_json::to_value(request).and_then(|mut value| {
        visit(&mut value, rewrite);
        serde_json::from_value(value)
    });
    let hint = "ask an admin to narrow the policy's `redaction_patterns`";
    rewritten.map_err(|error| {
        Code::BadRequest.because(format!("redaction has broken the request: {error}"), hint)
    })
}

/// `1 file`, `2 files`.
pub fn pluralize(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A size in decimal units.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.0} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown() {
        assert_eq!(visible("a\x1b[2J\0\r\n\tb\u{202e}\u{9b}"), "a␛[2J␀␍\n\tb\\u{202e}\\u{9b}");
    }

    #[test]
    fn a_line_is_cut_between_characters() {
        assert_eq!(one_line(" 日本語\n\nです ", 7), "日本…");
        assert_eq!(one_line("two\r\n words", 9), "two words");
    }
}
