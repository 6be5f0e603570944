//! Entries of `.netrc` and `.pgpass`, which have their passwords at fixed places.

use super::Secret;
use super::cursor::Cursor;
use super::heuristics::{self, SAMPLE_LENGTH};
use super::value::{Threshold, Value};

const NETRC_KEYWORDS: &str = "login user password account port protocol";
const POSTGRES_PORTS: &str = "* 5432 5433 5434 5435 6432 6543";

/// Reads on from `machine HOST` or `default`.
pub(super) fn netrc(start: Cursor) -> Option<Secret> {
    let mut cursor = start;
    let has_host = cursor.eat("machine");
    if !(has_host || cursor.eat("default")) || !start.starts_word() {
        return None;
    }
    let mut is_entry = has_host && next_word(&mut cursor)?.contains(&b'.');
    for _ in 0..4 {
        let mut keyword = next_word(&mut cursor)?;
        // A line number, or a patch's sign.
        if !keyword.iter().all(u8::is_ascii_lowercase) {
            keyword = match keyword.rsplit(|byte| !byte.is_ascii_lowercase()).next() {
                Some(word) if !word.is_empty() => word.to_vec(),
                _ => next_word(&mut cursor)?,
            };
        }
        if !heuristics::is_listed(NETRC_KEYWORDS, &keyword) {
            return None;
        }
        if keyword == b"password" {
            (is_entry && cursor.skip_blanks()).then_some(())?;
            let value = Value::read(cursor, Threshold::Anything)?;
            return match value.is_quoted() {
                true => value.secret_if(Threshold::Anything, "password"),
                false => rest_of_word(cursor),
            };
        }
        is_entry |= keyword == b"login";
        next_word(&mut cursor)?;
    }
    None
}

/// Passes blanks or line breaks, of which there must be some, and the word after them.
fn next_word(cursor: &mut Cursor) -> Option<Vec<u8>> {
    let start = cursor.at;
    cursor.eat("\",\"");
    cursor.skip(64, |byte| byte.is_ascii_whitespace());
    (cursor.at > start)
        .then(|| cursor.take(SAMPLE_LENGTH, is_in_word))
        .filter(|word| !word.is_empty())
}

fn is_in_word(byte: u8) -> bool {
    byte > b' ' && !b"\"'`".contains(&byte)
}

fn rest_of_word(start: Cursor) -> Option<Secret> {
    let mut cursor = start;
    let sample = cursor.take(SAMPLE_LENGTH, is_in_word);
    Threshold::Anything.is_met_by(&sample).then(|| {
        cursor.skip(usize::MAX, is_in_word);
        Secret { span: start.at..cursor.at, kind: "password" }
    })
}

/// Reads `HOST:PORT:DATABASE:USER:PASSWORD` from the port's last three digits, or from `:*:`.
pub(super) fn pgpass(trigger: Cursor) -> Option<Secret> {
    let port_end = trigger.at + if trigger.rest()[0] == b':' { 2 } else { 3 };
    let mut fields = trigger.bytes[port_end.saturating_sub(SAMPLE_LENGTH)..port_end]
        .rsplit(|&byte| byte == b':');
    let port = fields.next()?;
    let is_usual_port = heuristics::is_listed(POSTGRES_PORTS, port);
    let is_other_port = matches!(port.len(), 4 | 5) && port.iter().all(u8::is_ascii_digit);
    if !is_usual_port && !is_other_port {
        return None;
    }
    let mut cursor = trigger.moved_to(port_end);
    for _database_and_user in 0..2 {
        cursor.eat(":").then_some(())?;
        let name = cursor.take(64, |byte| heuristics::is_base64url(byte) || b"*.@".contains(&byte));
        (!heuristics::is_listed("warning error note info", &name)).then_some(())?;
        name.first().filter(|first| !first.is_ascii_digit())?;
    }
    cursor.eat(":").then_some(())?;
    let is_in_host = |byte: &u8| heuristics::is_base64url(*byte) || b".*".contains(byte);
    let host = fields.next()?.rsplit(|byte| !is_in_host(byte)).next()?;
    let is_host = host.ends_with(b"localhost") || host.ends_with(b"*") || host.contains(&b'.');
    let mut end = cursor;
    let sample = end.take(SAMPLE_LENGTH, is_in_word);
    // More fields make it something else, such as an ARN. A password's own colons are escaped.
    let has_more_fields = sample.windows(2).any(|pair| pair[1] == b':' && pair[0] != b'\\');
    let is_last = end.peek_byte() != Some(b' ');
    let is_entry = if is_usual_port { !host.is_empty() } else { is_host && is_last };
    (is_entry && !has_more_fields).then(|| rest_of_word(cursor))?
}
