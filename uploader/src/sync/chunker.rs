//! Cuts a stream into chunks that end at line breaks, unless a line is too long for that.

use std::io::{self, Read};

use rookery_protocol::limits::MAX_APPEND_BYTES;
use rookery_protocol::redact::Syntax;
use serde::de::IgnoredAny;

use crate::gate::Chunk;

const CHUNK_BYTES: usize = 4 * 1024 * 1024;
/// How much context a chunk has on each side. It is longer than any secret.
const OVERLAP_BYTES: usize = 64 * 1024;

pub struct Chunker<R> {
    input: R,
    syntax: Syntax,
    /// Nothing more will be written, so a last line needs no line break.
    is_final: bool,
    /// The bytes before the next chunk, in which a secret may have begun.
    lead: Vec<u8>,
    unread: Vec<u8>,
    is_at_end: bool,
}

impl<R: Read> Chunker<R> {
    pub fn new(input: R, syntax: Syntax, is_final: bool) -> Self {
        Self { input, syntax, is_final, lead: Vec::new(), unread: Vec::new(), is_at_end: false }
    }

    /// Passes over bytes that were shipped before, showing them to `see`. Stops early at the end.
    pub fn skip(&mut self, mut length: u64, mut see: impl FnMut(&[u8])) -> io::Result<()> {
        let mut buffer = vec![0; length.min(256 * 1024) as usize];
        while length > 0 {
            let read = (&mut self.input).take(length).read(&mut buffer)?;
            if read == 0 {
                break;
            }
            see(&buffer[..read]);
            self.lead = self.lead_after(&buffer[..read]);
            length -= read as u64;
        }
        Ok(())
    }

    /// Whether a half-written last line was left for later.
    pub fn has_unfinished_line(&self) -> bool {
        !self.unread.is_empty()
    }

    pub fn next(&mut self) -> io::Result<Option<Chunk>> {
        let length = self.next_length()?;
        if length == 0 {
            return Ok(None);
        }
        let next_lead = self.lead_after(&self.unread[..length]);
        let trail = if next_lead.is_empty() { 0 } else { OVERLAP_BYTES };
        self.fill(length + trail)?;
        let window_end = self.unread.len().min(length + trail);
        // Copy whichever part is smaller: the buffer may hold a very long line.
        let mut window = if 2 * length > self.unread.len() {
            let rest = self.unread[length..].to_vec();
            self.unread.truncate(window_end);
            std::mem::replace(&mut self.unread, rest)
        } else {
            let window = self.unread[..window_end].to_vec();
            self.unread.drain(..length);
            window
        };
        let lead = std::mem::replace(&mut self.lead, next_lead);
        window.splice(..0, lead.iter().copied());
        Ok(Some(Chunk { window, body: lead.len()..lead.len() + length }))
    }

    fn next_length(&mut self) -> io::Result<usize> {
        self.fill(CHUNK_BYTES)?;
        let mut searched = self.unread.len().min(CHUNK_BYTES);
        let is_all =
            |chunker: &Self, searched| chunker.is_at_end && searched == chunker.unread.len();
        let lines_end = memchr::memrchr(b'\n', &self.unread[..searched]).map(|at| at + 1);
        if is_all(self, searched) && self.may_ship_last_line(lines_end) {
            return Ok(searched);
        }
        if lines_end.is_some() || is_all(self, searched) {
            return Ok(lines_end.unwrap_or(0));
        }
        // A line that began in an earlier chunk need not end in this one.
        while self.lead.is_empty() && searched < MAX_APPEND_BYTES {
            self.fill((searched + CHUNK_BYTES).min(MAX_APPEND_BYTES))?;
            let end = self.unread.len().min(MAX_APPEND_BYTES);
            if let Some(at) = memchr::memchr(b'\n', &self.unread[searched..end]) {
                return Ok(searched + at + 1);
            }
            searched = end;
            if is_all(self, searched) {
                return Ok(if self.may_ship_last_line(None) { searched } else { 0 });
            }
        }
        Ok(CHUNK_BYTES)
    }

    fn may_ship_last_line(&self, start: Option<usize>) -> bool {
        let is_json = |line: &[u8]| {
            serde_json::from_slice::<IgnoredAny>(
                line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line),
            )
            .is_ok()
        };
        self.is_final
            || match start {
                None if !self.lead.is_empty() => is_json(&[&self.lead[..], &self.unread].concat()),
                _ => is_json(&self.unread[start.unwrap_or(0)..]),
            }
    }

    /// In JSON lines a secret stays within its line; in plain text a private key spans many.
    fn lead_after(&self, bytes: &[u8]) -> Vec<u8> {
        let recent = &bytes[bytes.len().saturating_sub(OVERLAP_BYTES)..];
        if let Some(at) = memchr::memrchr(b'\n', recent).filter(|_| self.syntax == Syntax::Json) {
            return recent[at + 1..].to_vec();
        }
        let older = &self.lead[self.lead.len().saturating_sub(OVERLAP_BYTES - recent.len())..];
        [older, recent].concat()
    }

    fn fill(&mut self, wanted: usize) -> io::Result<()> {
        let missing = wanted.saturating_sub(self.unread.len());
        if missing > 0 && !self.is_at_end {
            self.unread.reserve_exact(missing);
            self.is_at_end =
                (&mut self.input).take(missing as u64).read_to_end(&mut self.unread)? < missing;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rookery_protocol::redact::redact;

    use super::*;

    fn bodies(input: &[u8], skip: usize, is_final: bool) -> Vec<Vec<u8>> {
        let mut chunker = Chunker::new(input, Syntax::Json, is_final);
        chunker.skip(skip as u64, |_| {}).unwrap();
        let redacted = |Chunk { mut window, body }| {
            redact(&mut window, Syntax::Json);
            window[body].to_vec()
        };
        std::iter::from_fn(|| chunker.next().unwrap()).map(redacted).collect()
    }

    #[test]
    fn a_last_line_waits_until_it_is_json_or_final() {
        assert_eq!(bodies(b"{}\n{\"a\":", 0, false), [b"{}\n"]);
        assert_eq!(bodies(b"{}\n{\"a\":", 0, true), [b"{}\n{\"a\":"]);
        assert_eq!(bodies(b"\xef\xbb\xbf{\"a\":1}", 0, false), [b"\xef\xbb\xbf{\"a\":1}"]);
        assert_eq!(bodies(b"{}\n{\"a\":1}", 8, false), [b"1}"]);
    }

    #[test]
    fn a_long_line_is_one_piece_up_to_the_limit() {
        let line = [&vec![b' '; CHUNK_BYTES + 9][..], b"{}\n"].concat();
        let input = [b"{}\n", &line[..], b"[]\n"].concat();
        assert!(bodies(&input, 0, false) == [&b"{}\n"[..], &line, b"[]\n"]);
    }

    #[test]
    fn a_secret_across_the_cut_of_a_longer_line_is_masked() {
        let secret = format!("ghp_{}", "Zq7x".repeat(9));
        let mut input = vec![b' '; MAX_APPEND_BYTES + 9];
        input.splice(CHUNK_BYTES - 20..CHUNK_BYTES - 20, secret.bytes());
        input.push(b'\n');
        let shipped = bodies(&input, 0, false);
        assert!(shipped.iter().all(|body| body.len() <= CHUNK_BYTES));
        let shipped = shipped.concat();
        assert_eq!(shipped.len(), input.len());
        assert_eq!(memchr::memmem::find(&shipped, b"Zq7x"), None);
    }
}
