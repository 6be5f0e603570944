//! Lines of a text as a reader sees them, for the rules that look beyond one line.
//!
//! A harness writes the same lines in several ways: joined by escaped line breaks, as a list of
//! strings in a patch, and behind line numbers or a file's name.

use super::cursor::{Char, Cursor};

/// How far from a word the ends of its line are looked for.
const MAX_LINE_SCAN: usize = 512;
const MAX_LINE_PREFIX: usize = 160;

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub start: Cursor<'a>,
    /// How many JSON strings the text is inside.
    depth: u32,
    is_numbered: bool,
}

impl<'a> Line<'a> {
    /// The line of `word`, after which it must have no quote. A long one starts at the word.
    pub fn around(word: Cursor<'a>) -> Option<Self> {
        let mut ahead = word;
        ahead.skip(MAX_LINE_SCAN, |byte| !matches!(byte, b'\n' | b'"'));
        let depth = match ahead.peek() {
            Some(Char { byte: b'\n', depth, .. }) => depth,
            Some(Char { byte: b'"', depth, .. }) => depth + 1,
            Some(_) => return None,
            None => 0,
        };
        let mut line = Self { start: word, depth, is_numbered: false };
        line.start = line.start_before(word, MAX_LINE_SCAN).unwrap_or(word);
        line.is_numbered = after_number(line.start).is_some();
        Some(line)
    }

    fn is_end(self, char: Char) -> bool {
        match char.byte {
            b'\n' | b'\r' => char.depth <= self.depth,
            b'"' => char.depth < self.depth,
            _ => false,
        }
    }

    /// Whether only blanks are left of the line at `cursor`.
    pub fn ends_at(self, mut cursor: Cursor) -> bool {
        cursor.skip_blanks();
        cursor.peek().is_none_or(|char| self.is_end(char))
    }

    /// Passes one character of this line.
    pub fn next_char(self, cursor: &mut Cursor) -> Option<Char> {
        cursor.next_if(|char| !self.is_end(char))
    }

    pub fn end(self) -> Cursor<'a> {
        let mut cursor = self.start;
        while self.next_char(&mut cursor).is_some() {}
        cursor
    }

    /// Where the text begins, after any line number.
    pub fn text(self) -> Cursor<'a> {
        self.is_numbered.then(|| after_number(self.start)).flatten().unwrap_or(self.start)
    }

    pub fn next(self) -> Option<Self> {
        let mut start = self.end();
        start.eat("\r");
        if !start.eat("\n") {
            start.eat("\",").then_some(())?;
            start.eat(" ");
            start.eat("\"").then_some(())?;
            // Before any of these, the two quotes were those of a string that holds a comma.
            let mut ahead = start;
            ahead.skip(MAX_LINE_SCAN, |byte| byte.is_ascii_whitespace());
            if ahead.eat_any(b",:]} ") {
                return None;
            }
        }
        Some(Self { start, ..self })
    }

    pub fn previous(self) -> Option<Self> {
        let mut end = char_before(self.start)?;
        if end.peek_byte()? == b'"' {
            let lead = end.before().strip_suffix(b" ").unwrap_or(end.before());
            end = char_before(end.moved_to(lead.strip_suffix(b",")?.len()))?;
            (end.peek_byte()? == b'"').then_some(())?;
        }
        Some(Self { start: self.start_before(end, usize::MAX)?, ..self })
    }

    fn start_before(self, cursor: Cursor<'a>, reach: usize) -> Option<Cursor<'a>> {
        let floor = cursor.at.saturating_sub(reach);
        let lasts = memchr::memrchr3_iter(b'\n', b'n', b'"', &cursor.bytes[floor..cursor.at]);
        let mut starts = lasts.map(|last| cursor.moved_to(floor + last + 1));
        let follows_end = |start: &Cursor| {
            char_before(*start).and_then(Cursor::peek).is_some_and(|char| self.is_end(char))
        };
        starts.find(follows_end).or((floor == 0).then_some(cursor.moved_to(0)))
    }
}

/// The byte before `cursor`, with the backslashes that escape it.
fn char_before(cursor: Cursor) -> Option<Cursor> {
    let (&last, lead) = cursor.before().split_last()?;
    let is_escape = |&&byte: &&u8| byte == b'\\' && last != b'\n';
    Some(cursor.moved_to(lead.len() - lead.iter().rev().take_while(is_escape).count()))
}

/// Passes what Read, `cat -n` or grep put before a line: `  12→`, `12| `, `deploy/db.yaml-12-`.
fn after_number(mut cursor: Cursor) -> Option<Cursor> {
    cursor.skip(8, |byte| byte == b' ');
    let mut may_be_number = true;
    for _ in 0..MAX_LINE_PREFIX {
        if may_be_number && cursor.skip(7, |byte| byte.is_ascii_digit()) > 0 {
            let is_marked = cursor.eat("| ") || cursor.eat_any(b"\t:-|") || cursor.eat_letter('→');
            // A file's name may hold a number too, as `k8s/01-db.yaml` does.
            if is_marked && !is_in_file_name(cursor) {
                return Some(cursor);
            }
        }
        let char = cursor.next_if(|char| char.byte > b' ' && char.byte != b'"')?;
        may_be_number = matches!(char.byte, b':' | b'-');
    }
    None
}

/// Whether the rest of a name and then a line number follow, such as `db.yaml:12:`.
fn is_in_file_name(mut cursor: Cursor) -> bool {
    let is_after_hyphen = cursor.previous() == b'-';
    let name = cursor.take(MAX_LINE_PREFIX, |byte| byte > b' ' && byte != b'"');
    let mut extensions = name.split(|&byte| byte == b'.').skip(1);
    is_after_hyphen
        && extensions.any(|rest| {
            let letters = rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
            matches!(rest[letters..], [b':' | b'-', b'0'..=b'9', ..])
        })
}
