//! Each distinct run of three bytes in a text's case-folded UTF-8.

use super::case::fold;

/// Text is folded this many bytes at a time.
const CHUNK_BYTES: usize = 512;
const MASK: u32 = 0xFF_FFFF;

/// Buffers that serve text after text.
pub struct Trigrams {
    /// One bit for each possible trigram; all clear between texts.
    seen: Vec<u64>,
    found: Vec<u32>,
    folded: String,
}

impl Default for Trigrams {
    fn default() -> Self {
        Self { seen: vec![0; (1 << 24) / 64], found: Vec::new(), folded: String::new() }
    }
}

impl Trigrams {
    /// Each as the low three bytes of a big-endian number.
    pub fn of(&mut self, mut text: &str) -> &[u32] {
        let seen = &mut self.seen[..=MASK as usize / 64];
        // 0xFF is never in UTF-8, so the two incomplete windows at the start match no pattern.
        let mut window = MASK;
        let mut count = 0;
        while !text.is_empty() {
            let chunk;
            (chunk, text) = text.split_at(text.floor_char_boundary(CHUNK_BYTES));
            self.folded.clear();
            if chunk.is_ascii() {
                self.folded.push_str(chunk);
                self.folded.make_ascii_lowercase();
            } else {
                self.folded.extend(chunk.chars().map(fold));
            }
            self.found.resize(count + self.folded.len(), 0);
            let found = &mut self.found[..];
            // Whether a trigram is new cannot be predicted, so this loop does not branch on it.
            for byte in self.folded.bytes() {
                window = (window << 8 | u32::from(byte)) & MASK;
                let word = &mut seen[window as usize / 64];
                let bit = 1 << (window % 64);
                found[count] = window;
                count += usize::from(*word & bit == 0);
                *word |= bit;
            }
        }
        let found = &self.found[..count];
        found.iter().for_each(|&trigram| seen[trigram as usize / 64] = 0);
        found
    }
}
