//! Turns pieces into terms: case-folded, without separators, and stemmed as English.

use std::borrow::Cow;

use frostem::{Algorithm, Stemmer};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use xxhash_rust::xxh3::xxh3_64;

use super::case::fold;
use super::pieces::{MAX_PIECE_BYTES, Pieces};

const MAX_STEMMED_BYTES: usize = 23;
const CACHED_STEMS: usize = 1 << 15;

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

#[inline]
fn has_stem(spelling: &str) -> bool {
    (3..=MAX_STEMMED_BYTES).contains(&spelling.len())
        && spelling.bytes().all(|byte| byte.is_ascii_lowercase())
}

pub fn stem(spelling: &str) -> Cow<'_, str> {
    if has_stem(spelling) {
        Stemmer::new(Algorithm::English).stem(spelling)
    } else {
        spelling.into()
    }
}

/// A word's stem, as the number of bytes that it keeps and the ending that it gains.
#[derive(Clone, Copy, Default)]
struct CachedStem {
    word_hash: u64,
    kept: u8,
    ending: [u8; 7],
}

#[derive(Clone, Default)]
pub struct WordTokenizer {
    /// Direct-mapped by hash. Allocated on first use.
    stems: Vec<CachedStem>,
    token: Token,
}

impl WordTokenizer {
    #[inline]
    fn stem_token(&mut self) {
        let word = &mut self.token.text;
        let word_hash = xxh3_64(word.as_bytes());
        let cached = &mut self.stems[word_hash as usize % CACHED_STEMS];
        if cached.word_hash != word_hash {
            let stem = stem(word);
            let kept = word.bytes().zip(stem.bytes()).take_while(|(a, b)| a == b).count();
            let mut gained = stem.bytes().skip(kept);
            let ending = std::array::from_fn(|_| gained.next().unwrap_or(0));
            *cached = CachedStem { word_hash, kept: kept as u8, ending };
        }
        word.truncate(cached.kept.into());
        for byte in cached.ending.into_iter().take_while(|&byte| byte != 0) {
            word.push(byte.into());
        }
    }
}

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        self.stems.resize(CACHED_STEMS, CachedStem::default());
        WordStream { text, pieces: Pieces::new(text), tokenizer: self }
    }
}

pub struct WordStream<'a> {
    text: &'a str,
    pieces: Pieces<'a>,
    tokenizer: &'a mut WordTokenizer,
}

impl TokenStream for WordStream<'_> {
    #[inline]
    fn advance(&mut self) -> bool {
        let Some(piece) = self.pieces.next() else { return false };
        let token = &mut self.tokenizer.token;
        token.position = piece.position;
        spell(&self.text[piece.range], &mut token.text);
        if has_stem(&token.text) {
            self.tokenizer.stem_token();
        }
        true
    }

    fn token(&self) -> &Token {
        &self.tokenizer.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.tokenizer.token
    }
}
