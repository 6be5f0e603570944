//! Decodes the inside of a JSON string. What cannot be decoded becomes U+FFFD.

use std::borrow::Cow;

pub fn unescape(raw: &[u8]) -> Cow<'_, str> {
    if memchr::memchr(b'\\', raw).is_none() {
        return String::from_utf8_lossy(raw);
    }
    let mut decoded = Vec::with_capacity(raw.len());
    let mut rest = raw;
    while let Some(backslash) = memchr::memchr(b'\\', rest) {
        decoded.extend_from_slice(&rest[..backslash]);
        rest = &rest[backslash..];
        let (character, length) = escape(rest);
        match character {
            '\0'..='\x7f' => decoded.push(character as u8),
            _ => decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        rest = &rest[length..];
    }
    decoded.extend_from_slice(rest);
    String::from_utf8_lossy(&decoded).into_owned().into()
}

/// The character that `bytes` starts with, and its length. An unknown escape stays as written.
fn escape(bytes: &[u8]) -> (char, usize) {
    match bytes.get(1) {
        Some(b'n') => ('\n', 2),
        Some(b't') => ('\t', 2),
        Some(b'r') => ('\r', 2),
        Some(b'b') => ('\x08', 2),
        Some(b'f') => ('\x0c', 2),
        Some(&byte @ (b'"' | b'\\' | b'/')) => (byte.into(), 2),
        _ => unicode_escape(bytes).unwrap_or(('\\', 1)),
    }
}

fn unicode_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let units = [Some(code_unit(bytes)?), bytes.get(6..).and_then(code_unit)];
    let character = char::decode_utf16(units.into_iter().flatten()).next()?;
    let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, 6 * character.len_utf16()))
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
