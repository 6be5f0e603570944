//! Private keys in PEM, OpenSSH and PGP armour.
//!
//! Only the runs of base64 are masked. Whatever a tool put between them stays: line breaks, line
//! numbers, file names, the quotes and commas of a list of lines.

use std::ops::Range;

use memchr::memmem;

use super::Secret;
use super::cursor::Cursor;
use super::heuristics::{self, SAMPLE_LENGTH};

const MIN_FULL_LINE: usize = 32;
/// The most bytes between two lines of one key: armour headers, or a path and a line number.
const MAX_GAP: usize = 240;
/// How far before an END line a key whose BEGIN was cut off is looked for.
const MAX_TAIL: usize = 8192;

/// Reads on from `PRIVATE KEY`, or back if that is in an END line.
pub(super) fn scan(label: Cursor, found: &mut Vec<Secret>) {
    let mut after = label;
    if !after.eat("PRIVATE KEY") {
        return;
    }
    after.eat(" BLOCK");
    after.eat(" ");
    if after.skip(5, |byte| byte == b'-') < 4 {
        return;
    }
    let floor = label.at.saturating_sub(32);
    let Some(dashes) = memmem::rfind(&label.bytes[floor..label.at], b"----") else { return };
    let armour = label.moved_to(floor + dashes);
    let lines = match armour.rest()[4..].trim_ascii_start() {
        [b'B', b'E', b'G', b'I', b'N', ..] => Body::read(after).lines,
        [b'E', b'N', b'D', ..] => lines_before(armour),
        _ => return,
    };
    found.extend(lines.into_iter().map(|span| Secret { span, kind: "private-key" }));
}

/// The lines that lead without a break to the END line at `armour`.
fn lines_before(armour: Cursor) -> Vec<Range<usize>> {
    let bytes = armour.bytes;
    let floor = armour.at.saturating_sub(MAX_TAIL);
    let earlier_armour = memmem::rfind(&bytes[floor..armour.at.saturating_sub(1)], b"----");
    let mut cursor = armour.moved_to(floor + earlier_armour.map_or(0, |dashes| dashes + 4));
    if floor > 0 && earlier_armour.is_none() {
        // This may be the middle of an escape, and no escape goes on past these bytes.
        let resumes = cursor.rest().iter().position(|byte| b" \n\"n".contains(byte));
        cursor.at += resumes.map_or(MAX_TAIL, |offset| offset + 1);
    }
    while cursor.at < armour.at {
        let body = Body::read(cursor);
        if body.end >= armour.at && body.has_full_line {
            return body.lines;
        }
        cursor.at = body.end;
    }
    Vec::new()
}

#[derive(Default)]
struct Body {
    lines: Vec<Range<usize>>,
    has_full_line: bool,
    end: usize,
}

impl Body {
    /// Collects lines up to an END line, or as far as they go on.
    fn read(mut cursor: Cursor) -> Self {
        let mut body = Self::default();
        // A key's last line, a checksum, or other text: only what follows can tell.
        let mut short_lines = Vec::new();
        let mut gap_start = cursor.at;
        while cursor.at - gap_start <= MAX_GAP {
            let start = cursor.at;
            let sample = cursor.take(SAMPLE_LENGTH, heuristics::is_base64);
            cursor.skip(usize::MAX, heuristics::is_base64);
            if is_full_line(&sample) {
                body.lines.extend(short_lines.drain(..).filter_map(keep_noise));
                body.lines.push(start..cursor.at);
                body.has_full_line = true;
                gap_start = cursor.at;
            } else if is_short_line(&sample, cursor) {
                let is_noise = sample.len() >= 8 && !heuristics::is_word_like(&sample);
                short_lines.push((start..cursor.at, is_noise && has_both_cases(&sample)));
            }
            if cursor.eat("----") {
                cursor.eat_any(b"- ");
                if cursor.eat("END") && body.has_full_line {
                    body.lines.extend(short_lines.drain(..).map(|(line, _)| line));
                }
                break;
            }
            // A member name means that the string which held the key is over.
            if cursor.eat("\":") || cursor.next_char().is_none() {
                break;
            }
        }
        body.lines.extend(short_lines.into_iter().take(1).filter_map(keep_noise));
        body.end = if cursor.peek().is_some() { cursor.at } else { cursor.bytes.len() };
        body
    }
}

fn keep_noise((line, is_noise): (Range<usize>, bool)) -> Option<Range<usize>> {
    is_noise.then_some(line)
}

fn has_both_cases(run: &[u8]) -> bool {
    run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase)
}

fn is_full_line(run: &[u8]) -> bool {
    run.len() >= MIN_FULL_LINE
        && run.iter().any(u8::is_ascii_uppercase)
        && !heuristics::is_hex(run)
        && !heuristics::is_word_like(run)
}

fn is_short_line(run: &[u8], mut after: Cursor) -> bool {
    let is_json_scalar =
        heuristics::is_listed("true false null", run) || str::from_utf8(run).is_ok_and(is_number);
    after.eat(" ");
    let ends_line = after.peek().is_none() || after.eat_any(b"\n\r\"'") || after.eat("----");
    run.len() >= 3 && ends_line && !is_json_scalar
}

/// Also the part of a number before a negative exponent, since `-` ends a run.
fn is_number(run: &str) -> bool {
    run.trim_end_matches(['e', 'E']).parse::<f64>().is_ok()
}
