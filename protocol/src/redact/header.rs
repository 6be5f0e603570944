//! HTTP header values with a structure of their own, of which only a part is secret.

use super::Secret;
use super::cursor::Cursor;
use super::heuristics;
use super::value::{Threshold, Value, open_quote};

const SCHEMES: &str = "bearer basic token bot apikey api-key key negotiate ntlm oauth ssws splunk";
const COOKIE_ATTRIBUTES: &str = "path domain expires max-age samesite";
const MAX_COOKIES: usize = 64;

/// The credential after `Bearer`, wherever that word stands.
pub(super) fn bearer(cursor: Cursor) -> Option<Secret> {
    cursor.starts_word().then(|| after_scheme(cursor, Threshold::Token))?
}

/// The credential in a value such as `Basic …`, quoted or not.
pub(super) fn schemed(mut cursor: Cursor) -> Option<Secret> {
    open_quote(&mut cursor)?;
    after_scheme(cursor, Threshold::Password)
}

fn after_scheme(mut cursor: Cursor, lowest_threshold: Threshold) -> Option<Secret> {
    let scheme = cursor.take(16, heuristics::is_base64url);
    if !heuristics::is_listed(SCHEMES, &scheme) || !(cursor.skip_blanks() || cursor.eat("%20")) {
        return None;
    }
    let value = Value::bare(cursor, Threshold::Token);
    // A short Basic credential can be all letters, but not all in one case as prose is.
    let is_encoded = value.sample.iter().all(|&byte| heuristics::is_base64(byte))
        && value.sample.iter().skip(1).any(u8::is_ascii_uppercase)
        && scheme.eq_ignore_ascii_case(b"basic");
    value.secret_if(if is_encoded { lowest_threshold } else { Threshold::Token }, "authorization")
}

/// The values in `name=value; name=value` that could identify a session.
pub(super) fn cookies(mut cursor: Cursor, found: &mut Vec<Secret>) {
    if open_quote(&mut cursor).is_none() {
        return;
    }
    for _ in 0..MAX_COOKIES {
        let name = cursor.take(64, |byte| heuristics::is_base64url(byte) || byte == b'.');
        if name.is_empty() || heuristics::is_listed("cookie", &name) || !cursor.eat("=") {
            return;
        }
        let value = Value::bare(cursor, Threshold::Token);
        cursor = value.cursor;
        if !heuristics::is_listed(COOKIE_ATTRIBUTES, &name)
            && let Some(secret) = value.secret_if(Threshold::Token, "cookie")
        {
            cursor.at = secret.span.end;
            found.push(secret);
        }
        // A mask holds a bracket, at which the value above stops.
        cursor.skip(heuristics::SAMPLE_LENGTH, |byte| b"]*".contains(&byte));
        if !cursor.eat(";") {
            return;
        }
        cursor.skip_blanks();
    }
}
