//! Decides which text is embedded, and splits it into passages.

use std::ops::Range;

use rookery_common::ids::Fingerprint;
use rookery_protocol::Kind;
use rookery_transcript::block::Entry;

/// Raise it when the same message would give other passages: everything is then embedded again.
pub const VERSION: u8 = 1;
pub const PROSE: [Kind; 3] = [Kind::User, Kind::Assistant, Kind::AgentMessage];
/// About 200 tokens, which small models read whole.
pub const PASSAGE_BYTES: usize = 800;
/// "Yes, go on" is near to every question and answers none.
const MIN_BYTES: usize = 24;
/// A message with more passages than this is most likely a pasted log.
const MAX_PASSAGES: usize = 32;

pub fn fingerprint(bytes: impl AsRef<[u8]>) -> Fingerprint {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(bytes.as_ref()).as_bytes();
    Fingerprint(i64::from_le_bytes([a, b, c, d, e, f, g, h]))
}

pub fn of(entry: &Entry, text: &str) -> Vec<Range<usize>> {
    if PROSE.contains(&entry.kind) && !entry.echo { split(text) } else { Vec::new() }
}

/// Passages of about equal length, each ending at the strongest break in its second half.
fn split(text: &str) -> Vec<Range<usize>> {
    let mut passages = Vec::new();
    let mut rest = text.trim_end();
    let end = rest.len();
    while passages.len() < MAX_PASSAGES {
        rest = rest.trim_start();
        if rest.len() < MIN_BYTES {
            break;
        }
        let mut length = rest.len();
        if length > PASSAGE_BYTES {
            let even = length / length.div_ceil(PASSAGE_BYTES);
            let window = &rest[..rest.floor_char_boundary(PASSAGE_BYTES.min(even + even / 4))];
            let after = |mark: &&str| window.rfind(mark).map(|at| at + mark.len());
            let mut breaks = ["\n\n", "\n", ". ", "。", " "].iter().filter_map(after);
            length = breaks.find(|at| *at > window.len() / 2).unwrap_or(window.len());
        }
        let start = end - rest.len();
        passages.push(start..start + rest[..length].trim_end().len());
        rest = &rest[length..];
    }
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_are_bounded_and_lose_only_spaces() {
        for unit in ["A sentence ends. ", "line\r\n", "数据库", "x", "one\n\n  two é "] {
            let text = unit.repeat(700);
            let passages: Vec<&str> = split(&text).into_iter().map(|range| &text[range]).collect();
            assert!(
                passages.iter().all(|passage| (MIN_BYTES..=PASSAGE_BYTES).contains(&passage.len()))
            );
            let solid = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(solid(&passages.concat()), solid(&text));
        }
        assert!(split("  yes, go on \n").is_empty());
        assert_eq!(split(&"log ".repeat(100_000)).len(), MAX_PASSAGES);
    }
}
