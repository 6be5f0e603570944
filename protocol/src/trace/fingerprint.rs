//! The hashes by which a commit's lines are compared with a session's edits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A longer line is generated, and not worth splitting into words.
const MAX_REPLACED_BYTES: usize = 2_000;

/// A line, whatever its spacing: 29 bits of a hash, under 3 bits that say how much text it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = LinePrint))]
pub struct LineFingerprint(pub u32);

impl LineFingerprint {
    /// `None` for a line that says nothing, such as a closing bracket.
    pub fn of(line: &str) -> Option<Self> {
        // Formatters move or swap these.
        let kept = line
            .trim_start_matches('\u{feff}')
            .bytes()
            .filter(|byte| !byte.is_ascii_whitespace() && !b",;'\"".contains(byte));
        let mut hash = 0x811c_9dc5_u32;
        let mut letters = 0;
        for byte in kept {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
            letters += u32::from(!byte.is_ascii_punctuation());
        }
        (letters > 0)
            .then(|| Self((letters / 6).min(7) << 29 | (hash ^ hash >> 29) & ((1 << 29) - 1)))
    }

    /// The words that one line has lost and gained to become another. `30` to `60` gives the same
    /// fingerprint whatever surrounds it, so a replacement matches the lines that it changed.
    pub fn of_replacement(old: &str, new: &str) -> Option<Self> {
        if old.len().max(new.len()) > MAX_REPLACED_BYTES {
            return None;
        }
        let mut gains = BTreeMap::<&str, i32>::new();
        words(old).for_each(|word| *gains.entry(word).or_default() -= 1);
        words(new).for_each(|word| *gains.entry(word).or_default() += 1);
        let changed = gains.into_iter().filter(|(_, gain)| *gain != 0);
        let signed =
            changed.flat_map(|(word, gain)| [if gain > 0 { "\u{1}" } else { "\u{2}" }, word]);
        Self::of(&signed.collect::<String>())
    }

    /// From 1, for a word that any file could have, to 8.
    pub fn weight(self) -> u32 {
        (self.0 >> 29) + 1
    }
}

/// Numbers, the parts of names such as `getTotal`, and the punctuation that a fingerprint keeps.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    let words = std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let continues = |next: char| match first {
            '0'..='9' => next.is_ascii_digit(),
            _ => first.is_alphabetic() && next.is_alphabetic() && !next.is_uppercase(),
        };
        let tail = rest[first.len_utf8()..].trim_start_matches(continues);
        let word = &rest[..rest.len() - tail.len()];
        rest = tail;
        Some(word)
    });
    words.filter(|word| {
        !word.starts_with(|first: char| first.is_whitespace() || ",;'\"".contains(first))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_is_the_same_inside_any_line() {
        let of = LineFingerprint::of_replacement;
        assert_eq!(
            of("Tax", "Duty"),
            of("  let a = getTax(netTax);\r", "  let a = getDuty(netDuty);")
        );
        assert_ne!(of("30", "60"), of("60", "30"));
        assert_ne!(of("30", "60"), of("a = 30", "b = 60"));
        assert_eq!(of("a = 1", "a  =  1;"), None);
    }
}
