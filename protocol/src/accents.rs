//! Unicode spells an accented letter either as one character, or as a letter and a mark after it.
//! The same goes for Korean syllables and voiced kana. A search must find both spellings.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

/// Whether this is a part of the character before it: a mark, or a Korean vowel or final consonant.
pub fn is_combining(character: char) -> bool {
    matches!(character, '\u{1160}'..='\u{11FF}') || canonical_combining_class(character) != 0
}

/// The characters of a text, with each accented letter as one.
pub fn composed(text: &str) -> impl Iterator<Item = char> {
    text.nfc()
}

/// The text as it is given, composed and decomposed, each spelling once.
pub fn spellings(text: &str) -> Vec<String> {
    let mut spellings = vec![text.to_owned(), text.nfc().collect(), text.nfd().collect()];
    spellings.sort();
    spellings.dedup();
    spellings
}
