//! Each distinct run of three bytes in a text's case-folded UTF-8.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use super::case::fold;

/// Spells a trigram as a term. Terms must be text, so each byte stands as one character.
pub fn spell(trigram: &[u8], term: &mut String) {
    term.clear();
    term.extend(trigram.iter().copied().map(char::from));
}

#[derive(Clone, Default)]
pub struct TrigramTokenizer {
    /// One bit for each possible trigram; all clear between texts. Allocated on first use.
    seen: Vec<u64>,
    found: Vec<u32>,
    token: Token,
}

impl TrigramTokenizer {
    fn collect(&mut self, text: &str) {
        if self.seen.is_empty() {
            self.seen = vec![0; (1 << 24) / 64];
        }
        self.found.clear();
        // 0xFF is never in UTF-8, so the two incomplete windows at the start match no pattern.
        let mut window = 0xFF_FFFF_u32;
        let mut feed = |byte: u8| {
            window = (window << 8 | u32::from(byte)) & 0xFF_FFFF;
            let (word, bit) = (&mut self.seen[window as usize / 64], 1 << (window % 64));
            if *word & bit == 0 {
                *word |= bit;
                self.found.push(window);
            }
        };
        for character in text.chars() {
            if character.is_ascii() {
                feed((character as u8).to_ascii_lowercase());
            } else {
                fold(character).encode_utf8(&mut [0; 4]).bytes().for_each(&mut feed);
            }
        }
        for &trigram in &self.found {
            self.seen[trigram as usize / 64] = 0;
        }
    }
}

impl Tokenizer for TrigramTokenizer {
    type TokenStream<'a> = TrigramStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> TrigramStream<'a> {
        self.collect(text);
        self.token.position = 0;
        TrigramStream { trigrams: self.found.iter(), token: &mut self.token }
    }
}

pub struct TrigramStream<'a> {
    trigrams: std::slice::Iter<'a, u32>,
    token: &'a mut Token,
}

impl TokenStream for TrigramStream<'_> {
    fn advance(&mut self) -> bool {
        let Some(trigram) = self.trigrams.next() else { return false };
        spell(&trigram.to_be_bytes()[1..], &mut self.token.text);
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
