//! Turns pieces into terms: case-folded, without separators, and stemmed as English.

use std::borrow::Cow;
use std::ops::Range;

use frostem::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64;

use super::case::fold;
use super::pieces::MAX_PIECE_BYTES;

/// No English word is longer.
const MAX_STEMMED_BYTES: usize = 24;

pub fn term(piece: &str) -> String {
    let mut spelling = String::with_capacity(piece.len().min(MAX_PIECE_BYTES));
    spell(piece, &mut spelling);
    match stem(&spelling) {
        Cow::Borrowed(same) if same.len() == spelling.len() => spelling,
        stem => stem.into_owned(),
    }
}

/// Writes a piece without case and separators, so `max_age` and `maxAge` are spelled alike.
#[inline]
pub fn spell(piece: &str, spelling: &mut String) {
    spelling.clear();
    if piece.len() <= MAX_PIECE_BYTES && piece.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        spelling.push_str(piece);
        spelling.make_ascii_lowercase();
    } else {
        let letters = piece.chars().filter(|it| !matches!(it, '_' | '-'));
        spelling.extend(letters.take(MAX_PIECE_BYTES).map(fold));
    }
}

pub fn stem(spelling: &str) -> Cow<'_, str> {
    let english = (3..=MAX_STEMMED_BYTES).contains(&spelling.len())
        && spelling.bytes().all(|byte| byte.is_ascii_lowercase());
    if english { Stemmer::new(Algorithm::English).stem(spelling) } else { spelling.into() }
}

/// Identifies a piece exactly as it is written, so that its term is worked out only once.
#[inline]
pub fn form_key(text: &str, piece: Range<usize>) -> u64 {
    let rest = &text.as_bytes()[piece.start..];
    // No piece holds a zero byte, so a short one is its own key.
    match rest.first_chunk() {
        Some(&bytes) if piece.len() <= 8 => u64::from_le_bytes(bytes) << (64 - 8 * piece.len()),
        _ => xxh3_64(&rest[..piece.len()]),
    }
}
