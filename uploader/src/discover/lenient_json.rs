//! Reads JSON as JavaScript writes it, for stores whose rows are taken apart before shipping.

use rookery_protocol::text::wide_encoding;
use serde_json::Value;

use crate::files;

/// Fails for a file that starts in UTF-16 or UTF-32, which would otherwise seem to hold nothing.
pub fn refuse_wide_encoding(start: &[u8]) -> std::io::Result<()> {
    let refusal = |encoding| format!("it is in {encoding}, and must be saved as UTF-8");
    wide_encoding(start).map_or(Ok(()), |encoding| Err(std::io::Error::other(refusal(encoding))))
}

/// Invalid UTF-8 and half a surrogate pair, which cutting a string leaves behind, become U+FFFD.
pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes).or_else(|_| {
        refuse_wide_encoding(bytes).map_err(serde_json::Error::io)?;
        let text = files::lossy_text(bytes);
        serde_json::from_str(&without_lone_surrogates(&text))
    })
}

fn without_lone_surrogates(mut rest: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (kept, length) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&rest[..12], 12),
            (Some(0xd800..0xe000), _) => ("\u{fffd}", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        mended.push_str(kept);
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_broken_is_replaced() {
        let value = super::parse(b"\"\\ud83d\\ude00 \\\\ud83d \\ud83d\\n \xff\"").unwrap();
        assert_eq!(value, "😀 \\ud83d \u{fffd}\n \u{fffd}");
    }
}
