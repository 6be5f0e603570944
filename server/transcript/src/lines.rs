//! Cuts JSON Lines into records, in the same way however the bytes arrive.

use rookery_protocol::cut_off;
use rookery_protocol::limits::MAX_LINE_BYTES;
use serde::{Deserialize, Serialize};

use crate::json::{Document, Json, ScanError};
use crate::{ParseProblemCode, Span};

/// The longest line, and the carriage return that may end it.
const MAX_RAW_LINE_BYTES: u64 = MAX_LINE_BYTES as u64 + 1;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub enum LineItem<'a> {
    Record(Json<'a>, Span),
    Skipped(ParseProblemCode),
}

/// Receives each item with its line number.
pub type Visit<'v> = dyn FnMut(u64, LineItem<'_>) + 'v;

#[derive(Default, Serialize, Deserialize)]
pub struct Lines {
    /// Everything before this has been dealt with.
    offset: u64,
    line_start: u64,
    ended_lines: u64,
    line: LineState,
    /// The bytes from `offset` on, while their line has not ended.
    #[serde(skip)]
    pending: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum LineState {
    #[default]
    Fresh,
    HasRecord,
    /// Past the limit: the rest is dropped as it comes.
    TooLong,
}

impl Lines {
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn line_number(&self) -> u64 {
        self.ended_lines + 1
    }

    pub fn feed(&mut self, mut bytes: &[u8], visit: &mut Visit) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.take(&bytes[..end], true, visit);
            self.offset += 1;
            self.line_start = self.offset;
            self.ended_lines += 1;
            self.line = LineState::Fresh;
            bytes = &bytes[end + 1..];
        }
        self.take(bytes, false, visit);
    }

    /// Reads what is complete of a last line that has not ended, and says if more is left of it.
    pub fn finish(&mut self, visit: &mut Visit) -> bool {
        let mut pending = std::mem::take(&mut self.pending);
        let (used, problem) = self.records(&pending, visit);
        self.offset += used as u64;
        pending.drain(..used);
        self.pending = pending;
        problem.is_some()
    }

    /// Takes the next piece of the current line. Only a line that comes in pieces is copied.
    fn take(&mut self, piece: &[u8], ends_line: bool, visit: &mut Visit) {
        let end = self.offset + (self.pending.len() + piece.len()) as u64;
        if self.line == LineState::TooLong {
            self.offset = end;
            return;
        }
        let excess = end.saturating_sub(self.line_start + MAX_RAW_LINE_BYTES) as usize;
        if excess == 0 && !ends_line {
            return self.pending.extend_from_slice(piece);
        }
        // The start of an over-long line is read too, as `finish` may already have done so.
        let mut line = &piece[..piece.len().saturating_sub(excess)];
        let mut joined = std::mem::take(&mut self.pending);
        if !joined.is_empty() {
            joined.extend_from_slice(line);
            line = &joined;
        }
        let (used, mut problem) = self.records(line, visit);
        if excess > 0 {
            self.line = LineState::TooLong;
            problem = Some(ParseProblemCode::TooLong);
        }
        if let Some(code) = problem {
            visit(self.line_number(), LineItem::Skipped(code));
            if code != ParseProblemCode::TooLong {
                let offset = self.offset + used as u64;
                for (start, record) in records_after_cut(&line[used..]) {
                    let length = record.root().raw().len() as u32;
                    let span = Span { offset: offset + start as u64, length };
                    visit(self.line_number(), LineItem::Record(record.root(), span));
                }
            }
        }
        self.offset = end;
    }

    /// Visits the objects that `bytes` starts with. Gives their length, and why it stopped early.
    fn records(&mut self, bytes: &[u8], visit: &mut Visit) -> (usize, Option<ParseProblemCode>) {
        let mut used = 0;
        loop {
            let rest = without_padding(&bytes[used..]);
            used = bytes.len() - rest.len();
            let document = match rest.first() {
                None => return (used, None),
                Some(b'{') => Document::prefix(rest),
                Some(_) => Err(ScanError::Malformed),
            };
            let document = match document {
                Ok(document) => document,
                Err(error) => return (used, Some(self.problem(error))),
            };
            let length = document.root().raw().len();
            let span = Span { offset: self.offset + used as u64, length: length as u32 };
            visit(self.line_number(), LineItem::Record(document.root(), span));
            self.line = LineState::HasRecord;
            used += length;
        }
    }

    fn problem(&self, error: ScanError) -> ParseProblemCode {
        match error {
            ScanError::Malformed if self.line == LineState::HasRecord => {
                ParseProblemCode::TrailingData
            }
            ScanError::Malformed => ParseProblemCode::Malformed,
            ScanError::TooDeep => ParseProblemCode::TooDeep,
            ScanError::TooLarge => ParseProblemCode::TooLong,
        }
    }
}

/// The whole records that follow a cut-off one, each with its offset in `line`.
pub fn records_after_cut(line: &[u8]) -> impl Iterator<Item = (usize, Document<'_>)> {
    let found = cut_off::later_records(line);
    let cut = &line[..found.first().map_or(0, |first| first.start)];
    // The first object may also be the last value that the cut-off record got to write.
    let may_be_value = matches!(cut.trim_ascii_end().last(), Some(b':' | b'[' | b','))
        && !cut_off::ends_in_string(cut);
    found.into_iter().enumerate().filter_map(move |(index, range)| {
        let record = Document::prefix(&line[range.clone()]).ok()?;
        let first_name = record.root().fields().next()?.0.raw();
        let starts_alike = cut.get(1..).is_some_and(|cut| cut.trim_ascii().starts_with(first_name));
        let is_record = starts_alike || record.root().get("timestamp").exists();
        (index > 0 || !may_be_value || is_record).then_some((range.start, record))
    })
}

/// Skips white space, byte order marks, and the zeros that a crash can leave in a file.
pub fn without_padding(mut bytes: &[u8]) -> &[u8] {
    loop {
        bytes = match bytes {
            [b' ' | b'\t' | b'\r' | b'\n' | 0, rest @ ..] => rest,
            _ if bytes.starts_with(BYTE_ORDER_MARK) => &bytes[BYTE_ORDER_MARK.len()..],
            _ => return bytes,
        };
    }
}
