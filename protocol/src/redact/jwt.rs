//! JSON Web Tokens, signed or encrypted.

use super::Secret;
use super::cursor::Cursor;
use super::heuristics::{SAMPLE_LENGTH, is_base64url};

const MIN_PART: usize = 10;
/// `{"` and `{ "` in base64.
const OPENINGS: [&[u8]; 2] = [b"eyJ", b"eyAi"];

pub(super) fn scan(start: Cursor) -> Option<Secret> {
    if !OPENINGS.iter().any(|opening| start.rest().starts_with(opening)) || !start.starts_word() {
        return None;
    }
    // One run of base64url can hold many starts after `-` or `_`, so those look less far.
    let max_header_length = if is_base64url(start.previous()) { SAMPLE_LENGTH } else { usize::MAX };
    let mut cursor = start;
    if cursor.skip(max_header_length, is_base64url) < MIN_PART {
        return None;
    }
    // An encrypted token has five parts, of which the second may be empty.
    let mut end = start.at;
    let mut later_length = 0;
    for _ in 0..4 {
        if !cursor.eat(".") {
            break;
        }
        let length = cursor.skip(usize::MAX, is_base64url);
        if length > 0 {
            end = cursor.at;
            later_length += length;
        } else if later_length > 0 {
            break;
        }
    }
    (later_length >= MIN_PART).then_some(Secret { span: start.at..end, kind: "jwt" })
}
