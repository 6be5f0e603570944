//! Credentials before the `@` of a URL.

use super::Secret;
use super::cursor::Cursor;
use super::heuristics::{self, SAMPLE_LENGTH};
use super::value::Threshold;

const MAX_PASSWORD: usize = 4096;

/// Reads on from the colon after a scheme.
pub(super) fn scan(mut cursor: Cursor) -> Option<Secret> {
    if !cursor.eat("://") {
        return None;
    }
    let mut user = cursor;
    let user_start = user.at;
    // The user may be an e-mail address, so an `@` does not end it.
    cursor.skip(SAMPLE_LENGTH, |byte| is_in_url(byte) && !b":/?#[".contains(&byte));
    if cursor.eat(":")
        && let Some(secret) = password(cursor)
    {
        return Some(secret);
    }
    // With no password, a user that is noise is itself the credential.
    let name = user.take(SAMPLE_LENGTH, heuristics::is_base64url);
    let is_token =
        name.len() >= 20 && user.peek_byte() == Some(b'@') && heuristics::is_random(&name);
    is_token.then_some(Secret { span: user_start..user.at, kind: "token" })
}

/// People leave `@`, `/` and `#` unescaped in passwords, so this ends at the host's own `@`.
fn password(start: Cursor) -> Option<Secret> {
    let mut cursor = start;
    if cursor.skip(6, |byte| byte.is_ascii_digit()) > 0 && cursor.eat_any(b"/?#,") {
        return None; // A port.
    }
    cursor = start;
    let mut end = None;
    for _ in 0..MAX_PASSWORD {
        let mut ahead = cursor;
        let at = cursor.at;
        match cursor.next_char().map(|char| char.byte) {
            Some(b'@') => end = Some(at),
            Some(b'/' | b'?' | b',') if end.is_some() => break,
            Some(byte) if is_in_url(byte) && !ahead.eat("://") => {}
            _ => break,
        }
    }
    let span = start.at..end?;
    let sample =
        Cursor::new(&start.bytes[..span.end + 1], span.start).take(SAMPLE_LENGTH, |_| true);
    let sample = sample.strip_suffix(b"@").unwrap_or(&sample);
    Threshold::Anything.is_met_by(sample).then_some(Secret { span, kind: "password" })
}

fn is_in_url(byte: u8) -> bool {
    byte > b' ' && !b"\"'`<>".contains(&byte)
}
