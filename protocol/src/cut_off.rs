//! Finds the whole records that follow a cut-off one on the same line of JSON Lines.
//!
//! A harness that is killed while it writes leaves part of a record, and its next run appends to
//! that line. Read from the start, such a line has its strings inside out. Read from the end, it is
//! valid up to the place where the last record begins.

use std::ops::Range;

use memchr::{memchr_iter, memrchr_iter};

/// The objects with which a line ends, first to last, without one that starts the line. Only their
/// brackets and quotes are checked.
pub fn later_records(line: &[u8]) -> Vec<Range<usize>> {
    let mut records = Vec::new();
    let mut rest = line;
    while let Some(record) = last_object(rest).filter(|record| record.start > 0) {
        rest = &line[..record.start];
        records.push(record);
    }
    records.reverse();
    records
}

/// Cuts the bytes wherever a record follows one that ended inside a string. Each piece can then be
/// read from its start.
pub fn pieces(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    let mut line_start = 0;
    for line_end in memchr_iter(b'\n', bytes).chain([bytes.len()]) {
        let line = &bytes[line_start..line_end];
        if ends_in_string(line) {
            starts.extend(later_records(line).first().map(|record| line_start + record.start));
        }
        line_start = line_end + 1;
    }
    let ends = starts.iter().skip(1).copied().chain([bytes.len()]);
    starts.iter().zip(ends).map(|(start, end)| *start..end).collect()
}

/// Whether a string is open at the end of these bytes.
pub fn ends_in_string(bytes: &[u8]) -> bool {
    memchr_iter(b'"', bytes).filter(|quote| !is_escaped(bytes, *quote)).count() % 2 == 1
}

fn last_object(bytes: &[u8]) -> Option<Range<usize>> {
    let last = bytes.iter().rposition(|byte| !byte.is_ascii_whitespace() && *byte != 0)?;
    if bytes[last] != b'}' {
        return None;
    }
    let mut depth = 1usize;
    let mut at = last;
    while depth > 0 {
        at = at.checked_sub(1)?;
        match bytes[at] {
            b'}' | b']' => depth += 1,
            b'{' | b'[' => depth -= 1,
            b'"' => at = memrchr_iter(b'"', &bytes[..at]).find(|at| !is_escaped(bytes, *at))?,
            _ => {}
        }
    }
    let has_member = bytes[at + 1..].trim_ascii_start().starts_with(b"\"");
    (bytes[at] == b'{' && has_member).then_some(at..last + 1)
}

fn is_escaped(bytes: &[u8], quote: usize) -> bool {
    bytes[..quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::named_paths::Scanner;
    use crate::redact::texts::{Role, find_in_texts};
    use crate::redact::{Syntax, redact};
    use crate::{Agent, directories};

    const CUT: &str = r#"{"type":"user","input":{"command":"echo \"{a}\" password=Zq81xKv02mPw"},"n":[1,{"a":2}]}"#;

    /// The record after each beginning of another.
    fn after_every_cut(record: &str) -> impl Iterator<Item = Vec<u8>> {
        (1..CUT.len()).map(move |length| format!("{}{record}\n", &CUT[..length]).into_bytes())
    }

    #[test]
    fn a_record_is_found_wherever_the_one_before_was_cut() {
        let record = r#"{"text":"a \"}\" \\","list":[{"b":"{"}]}"#;
        for line in after_every_cut(record) {
            assert_eq!(&line[later_records(&line).pop().unwrap()], record.as_bytes());
        }
        assert!(later_records(record.as_bytes()).is_empty());
    }

    #[test]
    fn path_rules_see_it() {
        let read = r#"{"cwd":"/hr","name":"Read","input":{"file_path":"pay.csv"}}"#;
        for line in after_every_cut(read) {
            let named = Scanner::default().scan(Agent::Claude, &line, "/home/a");
            assert!(named.iter().any(|named| named.path == "/hr/pay.csv"), "{named:?}");
        }
        let call = r#"{"type":"function_call","arguments":"{\"workdir\":\"/hr\"}"}"#;
        let line = format!("{{\"text\":\"{}{call}\n", "a".repeat(1000));
        assert_eq!(directories::named_in(line.as_bytes())[0].directory, "/hr");
    }

    #[test]
    fn its_secrets_are_masked_and_it_stays_whole() {
        let record = r#"{"text":"one\nexport DB_PASSWORD=Hv73kQ0zLx9w"}"#;
        let mut masked = record.as_bytes().to_vec();
        assert_eq!(redact(&mut masked, Syntax::Json), 1);
        for mut line in after_every_cut(record) {
            let mut is_seen = false;
            find_in_texts(&line, Syntax::Json, &mut |text, _| {
                is_seen |= text.role == Role::Content && text.bytes.starts_with(b"one\nexport");
            });
            assert!(is_seen, "{}", String::from_utf8_lossy(&line));
            redact(&mut line, Syntax::Json);
            assert!(line.trim_ascii().ends_with(&masked), "{}", String::from_utf8_lossy(&line));
        }
    }
}
