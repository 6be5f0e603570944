//! Case folding that agrees with the regex engine, because it asks the regex engine.

use std::sync::OnceLock;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

const PAGE: usize = 256;
/// No character beyond the first two planes has case.
static PAGES: [OnceLock<Box<[char]>>; 0x2_0000 / PAGE] = [const { OnceLock::new() }; _];

/// One character for all that match each other without case: `k` for `k`, `K` and the Kelvin sign.
pub fn fold(character: char) -> char {
    if character.is_ascii() {
        return character.to_ascii_lowercase();
    }
    let number = character as usize / PAGE;
    let offset = character as usize % PAGE;
    let Some(page) = PAGES.get(number) else { return character };
    let codes = (number * PAGE..).take(PAGE);
    page.get_or_init(|| {
        codes.map(|code| least_variant(char::from_u32(code as u32).unwrap_or_default())).collect()
    })[offset]
}

fn least_variant(character: char) -> char {
    let mut variants = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    variants.case_fold_simple();
    variants.ranges().first().map_or(character, |range| range.start().to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_folds_as_its_variants_do() {
        for character in '\0'..=char::MAX {
            assert_eq!(fold(character), least_variant(character));
        }
        assert_eq!(['\u{212A}', 'ſ', 'ς'].map(fold), ['k', 's', fold('Σ')]);
    }
}
