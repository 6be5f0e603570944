//! Picks the working directories out of transcript bytes, without parsing messages.

use std::collections::HashSet;

use memchr::memmem;

use crate::limits::MAX_PATH_BYTES;

/// Every absolute directory that the records name, once each, in order of appearance.
pub fn named_in(bytes: &[u8]) -> Vec<String> {
    let members = memmem::find_iter(bytes, b"\"cwd\"").filter_map(|at| {
        // Inside a string the quote would be escaped: that is quoted text, not a member.
        let value = bytes[at + 5..].trim_ascii_start().strip_prefix(b":")?;
        Some((at, string_body(value.trim_ascii_start().strip_prefix(b"\"")?)?))
    });
    // Codex's first format names its directory only in the context that it gives the model.
    let tags = memmem::find_iter(bytes, b"<environment_context>").filter_map(|at| {
        let context = &bytes[at..bytes.len().min(at + MAX_PATH_BYTES)];
        let body = &context[memmem::find(context, b"<cwd>")? + 5..];
        Some((at, &body[..memmem::find(body, b"</cwd>")?]))
    });
    let mut seen = HashSet::new();
    let mut found: Vec<_> = members.chain(tags).filter(|(_, body)| seen.insert(*body)).collect();
    found.sort_unstable();
    let mut directories = HashSet::new();
    let decoded = found.into_iter().filter_map(|(_, body)| decode(body));
    decoded.filter(|directory| directories.insert(directory.clone())).collect()
}

/// Whether this is an absolute path on Unix or on Windows.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

/// The bytes up to a JSON string's closing quote.
fn string_body(rest: &[u8]) -> Option<&[u8]> {
    let rest = &rest[..rest.len().min(MAX_PATH_BYTES)];
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', rest.get(at..)?)?;
        if rest[at] == b'"' {
            return Some(&rest[..at]);
        }
        at += 2;
    }
}

fn decode(body: &[u8]) -> Option<String> {
    let text: String =
        serde_json::from_str(&format!("\"{}\"", String::from_utf8_lossy(body))).ok()?;
    let path = text.strip_prefix("file://").map(percent_decoded).unwrap_or(text);
    (is_absolute(&path) && !path.contains('\0') && path.len() <= MAX_PATH_BYTES).then_some(path)
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let escape = part.split_at_checked(2);
        match escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend([b'%'].into_iter().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::named_in;

    #[test]
    fn every_form_is_found_once_and_in_order() {
        let lines = br#"{"text":"<environment_context>\n <cwd>/old</cwd>"}
{"cwd":"/a \"b\"","x":{"cwd" : "file:///caf%C3%A9"}}
{"cwd":"/a \"b\""}{"cwd":"D:\\work"}{"cwd":"/caf\u00e9"}"#;
        assert_eq!(named_in(lines), ["/old", "/a \"b\"", "/café", r"D:\work"]);
    }

    #[test]
    fn quoted_relative_and_unfinished_ones_are_not() {
        let lines = br#"{"text":"{\"cwd\":\"/quoted\"}","cwd":"src"}{"cwd":null}{"cwd":"/half\"#;
        assert!(named_in(lines).is_empty());
    }
}
