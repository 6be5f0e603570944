//! Secrets in tables: below a heading such as `Password`, or in the cell beside one.
//!
//! Columns are counted from the right, because a line number may add a cell on the left.

use std::iter::successors;

use super::Secret;
use super::cursor::{Cursor, SYMBOL};
use super::label::{Evidence, Label};
use super::line::Line;
use super::{heuristics, sentence};

const MAX_ROW: usize = 1024;
const MAX_COLUMNS: usize = 32;
const MAX_HEADING: usize = 40;

#[derive(Clone, Copy, PartialEq)]
enum Delimiter {
    /// `|` or `│`, as Markdown and database clients draw them.
    Bar,
    /// Two blanks or more, in a table that is aligned by them.
    Blanks,
    /// A comma, a semicolon or a tab.
    Byte(u8),
}

impl Delimiter {
    fn eat(self, cursor: &mut Cursor) -> bool {
        match self {
            Self::Bar => cursor.eat("|") || cursor.eat_letter('│') || cursor.eat_letter('┃'),
            Self::Blanks => cursor.eat("  ") && cursor.skip(MAX_ROW, |byte| byte == b' ') < MAX_ROW,
            Self::Byte(byte) => cursor.eat_any(&[byte]),
        }
    }

    fn byte(self) -> u8 {
        match self {
            Self::Bar => b'|',
            Self::Blanks => b' ',
            Self::Byte(byte) => byte,
        }
    }
}

struct Cell<'a> {
    start: Cursor<'a>,
    text: Vec<u8>,
}

/// How far each column has been read, so that a row which looks like headings starts no new table.
#[derive(Default)]
pub(super) struct ColumnProgress {
    read_to: [usize; MAX_COLUMNS],
}

pub(super) fn scan(label: Label, columns: &mut ColumnProgress, found: &mut Vec<Secret>) {
    let mut after = label.end;
    after.skip(3, |byte| b"*`:".contains(&byte));
    if after.eat("</td>") || after.eat("</th>") {
        after.skip(64, |byte| byte.is_ascii_whitespace());
        let value = after.eat("<td>").then(|| label.value(after, Evidence::Adjacent, None));
        return found.extend(value.flatten().map(|(secret, _)| secret));
    }
    let mut remark = after;
    if remark.eat(" ") && sentence::skip_parenthetical(&mut remark) {
        after = remark;
    }
    if let Some(mut rest) = after_quoted_heading(label, after) {
        let delimiter = Delimiter::Byte(if rest.eat(";") { b';' } else { b',' });
        // The quotes of the other headings would pass for the end of a JSON string.
        rest.skip(MAX_ROW, |byte| byte != b'\n');
        if Line::around(rest).is_some_and(|line| column(label, line, delimiter, columns, found)) {
            return;
        }
    }
    let is_aligned = after.skip(MAX_ROW, |byte| byte == b' ') >= 2;
    let mut next_cell = after;
    let delimiter = match after.peek_byte() {
        Some(b'\r' | b'\n') => delimiter_before(label.start),
        Some(b'"') if after.eat("\",\"") => delimiter_before(label.start),
        Some(b'|' | SYMBOL) if Delimiter::Bar.eat(&mut next_cell) => Some(Delimiter::Bar),
        Some(b'\t') => Some(Delimiter::Byte(b'\t')),
        // In prose and in code, a blank follows.
        Some(byte @ (b',' | b';')) => after
            .rest()
            .get(1)
            .filter(|next| next.is_ascii_alphabetic())
            .map(|_| Delimiter::Byte(byte)),
        _ => is_aligned.then_some(Delimiter::Blanks),
    };
    let Some(delimiter) = delimiter else { return };
    let Some(line) = Line::around(label.end) else { return };
    if !column(label, line, delimiter, columns, found) && next_cell.at > after.at {
        next_cell.skip(MAX_ROW, |byte| byte == b' ');
        found.extend(whole_cell(label, line, next_cell, delimiter, row_evidence(label)));
    }
}

/// Past the closing quote of `"password"` in a CSV file's first row.
fn after_quoted_heading<'a>(label: Label, mut after: Cursor<'a>) -> Option<Cursor<'a>> {
    let is_quoted = label.is_password && label.start.previous() == b'"' && after.eat("\"");
    (is_quoted && after.peek_byte().is_some_and(|next| b",;\r\n".contains(&next))).then_some(after)
}

/// What stands before the last heading of a row.
fn delimiter_before(label: Cursor) -> Option<Delimiter> {
    let mut has_blanks = false;
    for at in (label.at.saturating_sub(MAX_HEADING)..=label.at).rev() {
        let cursor = label.moved_to(at);
        match cursor.previous() {
            b'|' | 0x80.. => return Some(Delimiter::Bar),
            byte @ (b'\t' | b',' | b';') => return Some(Delimiter::Byte(byte)),
            b' ' => has_blanks |= cursor.before().ends_with(b"  "),
            byte if heuristics::is_base64url(byte) && has_blanks => return Some(Delimiter::Blanks),
            byte if heuristics::is_base64url(byte) || b"*`".contains(&byte) => {}
            _ => break,
        }
    }
    None
}

/// Beside `Password` stands its value, but beside `password` or `DB_PASSWORD` often its type.
fn row_evidence(label: Label) -> Evidence {
    let is_heading = label.start.rest().starts_with(b"Password") || label.is_translated;
    if is_heading { Evidence::Stated } else { Evidence::Adjacent }
}

/// Reads the column below `label`. False if its line is no row of headings.
fn column(
    label: Label,
    line: Line,
    delimiter: Delimiter,
    columns: &mut ColumnProgress,
    found: &mut Vec<Secret>,
) -> bool {
    let Some(headings) = cells(line, line.text(), delimiter) else { return false };
    let is_heading = |cell: &Cell| {
        let is_in_heading = |byte: &u8| {
            heuristics::is_base64url(*byte) || b" *`#/().+:\"".contains(byte) || *byte > 0x7f
        };
        let is_padded = matches!(delimiter, Delimiter::Byte(_)) && cell.text.starts_with(b" ");
        let is_code =
            delimiter != Delimiter::Bar && cell.text.iter().any(|byte| b"().".contains(byte));
        cell.text.trim_ascii().len() <= MAX_HEADING
            && cell.text.iter().all(is_in_heading)
            && !is_padded
            && !is_code
    };
    let from_right = headings.iter().rev().position(|cell| cell.start.at <= label.start.at);
    let Some(from_right) = from_right.filter(|_| headings.len() >= 2) else { return false };
    let is_drawn =
        delimiter == Delimiter::Bar && headings.iter().any(|cell| cell.text.contains(&b' '));
    if !headings.iter().all(is_heading) || is_drawn && !line.next().is_some_and(is_separator_row) {
        return false;
    }
    if line.start.at < columns.read_to[from_right] {
        return true;
    }
    for row in successors(line.next(), |row| row.next()) {
        if is_separator_row(row) {
            continue;
        }
        let row_cells = cells(row, row.start, delimiter).unwrap_or_default();
        if !(headings.len()..=headings.len() + 2).contains(&row_cells.len()) {
            break;
        }
        columns.read_to[from_right] = row.start.at + 1;
        let cell = &row_cells[row_cells.len() - 1 - from_right];
        let mut start = if cell.start.at < row.text().at { row.text() } else { cell.start };
        start.skip(MAX_ROW, |byte| byte == b' ');
        let evidence = match delimiter {
            Delimiter::Blanks if label.start.rest()[0].is_ascii_lowercase() => Evidence::Adjacent,
            _ => Evidence::Stated,
        };
        found.extend(whole_cell(label, row, start, delimiter, evidence));
    }
    true
}

fn whole_cell<'a>(
    label: Label<'a>,
    row: Line,
    start: Cursor<'a>,
    delimiter: Delimiter,
    evidence: Evidence,
) -> Option<Secret> {
    let (secret, mut after) = label.value(start, evidence, Some(delimiter.byte()))?;
    after.skip(4, |byte| b".;:?".contains(&byte) && byte != delimiter.byte());
    if delimiter == Delimiter::Bar {
        after.skip(MAX_ROW, |byte| byte == b' ');
    }
    (row.ends_at(after) || delimiter.eat(&mut after)).then_some(secret)
}

/// `None` if the line is too long or has too many cells for a table.
fn cells<'a>(line: Line, mut cursor: Cursor<'a>, delimiter: Delimiter) -> Option<Vec<Cell<'a>>> {
    let mut cells = Vec::new();
    let mut cell = Cell { start: cursor, text: Vec::new() };
    for _ in 0..MAX_ROW {
        if delimiter.eat(&mut cursor) {
            let next = Cell { start: cursor, text: Vec::new() };
            cells.push(std::mem::replace(&mut cell, next));
        } else if let Some(char) = line.next_char(&mut cursor) {
            cell.text.push(char.byte);
        } else {
            cells.push(cell);
            cells.retain(|cell| delimiter != Delimiter::Blanks || !cell.text.is_empty());
            return (cells.len() <= MAX_COLUMNS).then_some(cells);
        }
    }
    None
}

/// `|---|:--|`, `----+----` or `├───┼───┤`
fn is_separator_row(line: Line) -> bool {
    let mut cursor = line.text();
    let mut strokes = 0;
    for _ in 0..MAX_ROW {
        if line.ends_at(cursor) {
            break;
        }
        match cursor.next_letter() {
            Some('-' | '=' | '─'..='╿') => strokes += 1,
            Some(' ' | '\t' | '|' | '+' | ':') => {}
            _ => return false,
        }
    }
    strokes >= 2
}
