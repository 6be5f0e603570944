//! Places where a mask would break something: member names, and blobs that a harness sends back.

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::cursor::Cursor;
use super::heuristics;

const MAX_MEMBER_NAME: usize = 512;
const MIN_BLOB: usize = 100;

/// The last words of names such as `thoughtSignature`, `encrypted_content` and `reasoningOpaque`.
const OPAQUE_ENDINGS: [&str; 6] =
    ["signature", "encrypted_content", "encryptedcontent", "opaque", "data", "base64"];

/// Whether `span` lies in the name of a JSON member. Two masked names could become one.
pub(super) fn is_in_member_name(bytes: &[u8], span: &Range<usize>) -> bool {
    member_name_around(bytes, span).is_some()
}

fn member_name_around(bytes: &[u8], span: &Range<usize>) -> Option<()> {
    let floor = span.end.saturating_sub(MAX_MEMBER_NAME);
    let quote = floor + memrchr(b'"', bytes.get(floor..span.start)?)?;
    let lead = trim_end(&bytes[floor..quote], b"\\");
    let mut cursor = Cursor::new(bytes, floor + lead.len());
    let depth = cursor.next_char()?.depth;
    let before_name = Cursor::new(bytes, floor + trim_end(lead, b" \t").len()).previous();
    if !b"{,\n".contains(&before_name) {
        return None;
    }
    memchr(b'"', &bytes[span.end..bytes.len().min(quote + 1 + MAX_MEMBER_NAME)])?;
    cursor.skip(MAX_MEMBER_NAME, |byte| !matches!(byte, b'"' | b'\n'));
    cursor.next_if(|char| char.byte == b'"' && char.depth == depth)?;
    cursor.skip_blanks();
    cursor.eat(":").then_some(())
}

/// Tells when what looks like a token is a chance stretch of a signature, ciphertext or image.
#[derive(Default)]
pub(super) struct OpaqueFields {
    /// Remembered so that no blob is measured twice.
    last_blob: Range<usize>,
}

impl OpaqueFields {
    /// A value that opens with a token is that token, unless any base64 `may_open` that way.
    pub fn covers(&mut self, token: Cursor, may_open: bool) -> bool {
        if !self.last_blob.contains(&token.at) {
            self.last_blob = blob_around(token).unwrap_or_default();
        }
        self.last_blob.contains(&token.at) && (may_open || self.last_blob.start < token.at)
    }
}

fn blob_around(token: Cursor) -> Option<Range<usize>> {
    let in_blob = |byte| heuristics::is_base64(byte) || heuristics::is_base64url(byte);
    let start = token.before().iter().rposition(|&byte| !in_blob(byte) && byte != b'\\')? + 1;
    let lead = &token.bytes[..start];
    let is_data_url = lead.ends_with(b";base64,");
    if !(is_data_url || opens_opaque_member(lead)) {
        return None;
    }
    let mut end = token.moved_to(start);
    let length = end.skip(usize::MAX, in_blob);
    let text = &token.bytes[start..end.at];
    let has_any = |bytes: &[u8]| text.iter().any(|byte| bytes.contains(byte));
    let is_one_encoding = !(has_any(b"-_") && (is_data_url || has_any(b"+/")));
    let is_whole_value = is_data_url || end.peek_byte().is_none_or(|next| next == b'"');
    let is_noise = start == token.at
        || !heuristics::is_word_like(
            &token.bytes[start..token.at.min(start + heuristics::SAMPLE_LENGTH)],
        );
    (length >= MIN_BLOB && is_one_encoding && is_whole_value && is_noise).then_some(start..end.at)
}

fn opens_opaque_member(lead: &[u8]) -> bool {
    let name = [b"\"", b":", b"\""]
        .iter()
        .try_fold(lead, |text, mark| Some(trim_end(text.strip_suffix(*mark)?, b"\\ ")));
    name.is_some_and(|name| heuristics::ends_with_any(&OPAQUE_ENDINGS, name))
}

fn trim_end<'a>(text: &'a [u8], bytes: &[u8]) -> &'a [u8] {
    &text[..text.iter().rposition(|byte| !bytes.contains(byte)).map_or(0, |last| last + 1)]
}
