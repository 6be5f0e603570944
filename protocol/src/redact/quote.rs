//! Finds what one of Rookery's notes quotes from another session.
//!
//! A note lands in the transcript of the session that got it. That session may be shared more
//! widely later, or outlive the one that was quoted.

use super::Secret;
use super::cursor::Cursor;
use crate::recall::{MAX_QUOTE_BYTES, QUOTE_END, QUOTE_START};

/// An escape can be this many times as long as its character.
const MAX_ESCAPE_GROWTH: usize = 8;

pub(super) fn scan(cursor: Cursor) -> Option<Secret> {
    let rest = cursor.rest().strip_prefix(QUOTE_START.as_bytes())?;
    let start = cursor.before().len() + QUOTE_START.len();
    let mut length = 0;
    while !rest.get(length..)?.starts_with(QUOTE_END.as_bytes()) {
        length += match rest.get(length)? {
            _ if length > MAX_ESCAPE_GROWTH * MAX_QUOTE_BYTES => return None,
            b'"' | b'\n' => return None,
            b'[' if rest[length..].starts_with(QUOTE_START.as_bytes()) => return None,
            b'\\' => 2,
            _ => 1,
        };
    }
    (length > 0).then_some(Secret { span: start..start + length, kind: "quote" })
}
