//! Values under a secret's name: variables, members, headers, query parameters and long flags.

use super::cursor::Cursor;
use super::heuristics::{self, is_base64url, is_identifier};
use super::label::TRANSLATIONS;
use super::name::NameKind;
use super::value::{Threshold, Value};
use super::{Secret, header};

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq)]
enum Binding {
    /// `name=value`
    Equals,
    /// `name: value`
    Colon,
    /// `name = value`
    SpacedEquals,
    /// `--name value`, `<name>value`
    Argument,
    /// `name value`
    Blank,
    /// `"name": "value"`. Only a string will do, since a bare value here is a JSON number.
    Member,
}

/// Reads on from the name between `start` and `end` to its value. The caller gives
/// `name_kind` if it already knows what the name means.
pub(super) fn scan(
    start: Cursor,
    end: Cursor,
    name_kind: Option<NameKind>,
    found: &mut Vec<Secret>,
) {
    let name = &start.bytes[start.at..end.at];
    let lead = start.previous();
    let mut cursor = end;
    let Some(binding) = read_binding(&mut cursor, name, lead) else { return };
    if !may_hold_secret(cursor, binding) {
        return;
    }
    match name_kind.or_else(|| NameKind::of(name, matches!(lead, b'?' | b'&'))) {
        None => {}
        Some(NameKind::Cookie | NameKind::Authorization) if binding == Binding::Blank => {}
        Some(NameKind::Unsure) => {
            let name_kind = match binding {
                _ if cursor.peek_byte() == Some(b'/') => return,
                Binding::Equals | Binding::Member => NameKind::Password,
                _ if name != b"PASS" => NameKind::Token,
                _ => return,
            };
            found.extend(Assignment { name, lead, name_kind, binding }.secret(cursor));
        }
        Some(name_kind) => {
            match name_kind {
                NameKind::Cookie => header::cookies(cursor, found),
                NameKind::Authorization | NameKind::Token => found.extend(header::schemed(cursor)),
                _ => {}
            }
            if found.is_empty() {
                found.extend(Assignment { name, lead, name_kind, binding }.secret(cursor));
            }
        }
    }
}

fn read_binding(cursor: &mut Cursor, name: &[u8], lead: u8) -> Option<Binding> {
    let is_flag = name.starts_with(b"-") && !name.starts_with(b"--no-");
    let is_quoted = cursor.eat_any(b"\"'");
    if is_quoted {
        cursor.eat("]");
    }
    let is_spaced = cursor.skip_blanks();
    let binding = if cursor.eat("==") || cursor.eat("::") {
        return None;
    } else if cursor.eat(":=") || cursor.eat("=>") || cursor.eat("?=") {
        Binding::SpacedEquals
    } else if cursor.eat("=") {
        // In `NAME= other`, the value is empty.
        if !is_spaced && !is_quoted {
            return Some(Binding::Equals);
        }
        Binding::SpacedEquals
    } else if cursor.eat(":") {
        if is_quoted || skip_type(cursor) { Binding::Member } else { Binding::Colon }
    } else if skip_to_value_field(cursor, is_quoted) {
        if is_quoted { Binding::Member } else { Binding::Colon }
    } else if is_quoted {
        (is_flag && cursor.eat(",")).then_some(Binding::Member)?
    } else if is_spaced {
        if is_flag { Binding::Argument } else { Binding::Blank }
    } else {
        (lead == b'<' && cursor.eat(">")).then_some(Binding::Argument)?
    };
    cursor.skip_blanks();
    Some(binding)
}

/// Passes the `&str =` of `KEY: &str = "…"`.
fn skip_type(cursor: &mut Cursor) -> bool {
    let mut ahead = *cursor;
    ahead.skip(32, |byte| byte.is_ascii_alphabetic() || b" &'[]<>?|".contains(&byte));
    let is_typed = ahead.previous() == b' ' && ahead.eat("= ");
    if is_typed {
        *cursor = ahead;
    }
    is_typed
}

/// Passes from the name to the value in `{"name": "KEY", "value": "…"}`, or in YAML or XML.
fn skip_to_value_field(cursor: &mut Cursor, is_quoted: bool) -> bool {
    if is_quoted && cursor.eat("value=") {
        return true;
    }
    let mut ahead = *cursor;
    if !ahead.eat_any(b",\r\n") {
        return false;
    }
    ahead.skip(64, |byte| byte.is_ascii_whitespace());
    let has_field = ahead.eat("value:") || is_quoted && ahead.eat("\"value\":");
    if has_field {
        *cursor = ahead;
    }
    has_field
}

/// Drops the common cases before anything costly: JSON's bare values, and prose after a blank.
fn may_hold_secret(mut cursor: Cursor, binding: Binding) -> bool {
    let in_key = |byte| heuristics::is_base64(byte) || is_base64url(byte);
    match binding {
        Binding::Member => cursor.eat_any(b"\"'"),
        Binding::Blank => cursor.eat("'") || cursor.skip(16, in_key) == 16,
        _ => true,
    }
}

struct Assignment<'a> {
    name: &'a [u8],
    /// The character before the name.
    lead: u8,
    name_kind: NameKind,
    binding: Binding,
}

impl Assignment<'_> {
    fn secret(&self, cursor: Cursor) -> Option<Secret> {
        let value = Value::read(cursor, self.name_kind.threshold())?;
        if self.is_passphrase(&value) {
            return Some(value.whole("password"));
        }
        let foreign = value.sample.iter().filter(|byte| !byte.is_ascii()).count();
        if foreign * 2 >= value.sample.len() {
            return self.is_foreign_password(&value).then(|| value.whole("password"));
        }
        let threshold = if value.is_quoted() {
            self.quoted_threshold(&value)
        } else {
            self.bare_threshold(&value)
        }?;
        let name = self.name.to_ascii_lowercase();
        let is_password = name.windows(3).any(|stem| matches!(stem, b"pas" | b"pwd"));
        value.secret_if(threshold, if is_password { "password" } else { "secret" })
    }

    fn is_environment(&self) -> bool {
        heuristics::is_upper_snake(self.name)
    }

    /// Outside a shell, words in another script are more often a translated label or a message.
    fn is_foreign_password(&self, value: &Value) -> bool {
        if self.name_kind.threshold() != Threshold::Password || self.binding == Binding::Blank {
            return false;
        }
        let text = value.text();
        let lower_case = text.to_lowercase();
        let is_label = TRANSLATIONS.iter().any(|word| lower_case.contains(word));
        let is_data = self.binding == Binding::Argument
            || self.binding == Binding::Equals && (!value.is_quoted() || self.is_environment());
        let is_cased = lower_case != text.to_uppercase();
        let is_password_like = match is_cased {
            true if heuristics::has_digit(&value.sample) => true,
            // A label has one capital, at its start.
            true => text.chars().skip(1).any(char::is_uppercase) || lower_case == text && !is_label,
            false => text.ends_with(|last: char| last.is_ascii_digit()),
        };
        text.chars().count() >= 4
            && text.starts_with(char::is_alphanumeric)
            && !heuristics::is_placeholder(&value.sample)
            && (is_data || is_password_like && !text.contains(' '))
    }

    /// In a shell, `my_secret_pass` and `correct.horse.battery` are no variable and no field.
    fn is_passphrase(&self, value: &Value) -> bool {
        let text = value.sample.as_slice();
        let is_flag = self.name.starts_with(b"--");
        let is_shell = match self.binding {
            Binding::Argument => true,
            Binding::Equals => self.is_environment() || is_flag,
            _ => false,
        };
        is_shell
            && self.name_kind.threshold() == Threshold::Password
            && text.iter().all(|byte| byte.is_ascii_lowercase() || b"_.-".contains(byte))
            && heuristics::words(text).count() >= 3
            && !heuristics::words(text).take(1).any(|word| heuristics::is_listed(CODE_ROOTS, word))
            && !heuristics::is_placeholder(text)
            && !heuristics::is_location(text)
    }

    fn quoted_threshold(&self, value: &Value) -> Option<Threshold> {
        let text = value.sample.as_slice();
        // Under `password`, a sentence is more often a label or an error than a passphrase.
        let is_sentence = text.contains(&b' ')
            && (text[0].is_ascii_uppercase() && !self.is_environment()
                || heuristics::words(text).any(|word| heuristics::is_listed(PROSE, word)));
        let is_sql = self.name == b"PASSWORD";
        match self.binding {
            _ if is_sentence => None,
            Binding::Blank if !is_sql => Some(Threshold::Noise),
            _ => Some(self.name_kind.threshold()),
        }
    }

    /// A bare value may be an expression, so it must look less like one.
    fn bare_threshold(&self, value: &Value) -> Option<Threshold> {
        let text = value.sample.as_slice();
        let threshold = self.name_kind.threshold();
        let ends_expression = value.cursor.peek_byte().is_some_and(|next| b",;)}".contains(&next));
        let is_data = match self.binding {
            Binding::Argument => true,
            Binding::Equals => self.is_environment() || b"?&;".contains(&self.lead),
            Binding::Colon => self.is_environment() && !ends_expression,
            _ => false,
        };
        let is_plain = text.iter().all(|&byte| is_identifier(byte));
        match self.binding {
            // A generated password may hold a dot, and no code stands after a flag.
            _ if is_expression(text) && !(is_data && is_dotted_noise(text)) => None,
            Binding::Blank => {
                let is_next_field = text.windows(2).any(|pair| pair[0] == b'=' && pair[1] != b'=');
                (!heuristics::is_hex(text) && !is_next_field).then_some(Threshold::Noise)
            }
            _ if text.ends_with(b"Array") => None,
            _ if is_data || threshold == Threshold::Service => Some(threshold),
            _ if is_plain && (ends_expression || text.contains(&b'_')) => Some(Threshold::Noise),
            _ if heuristics::has_digit(text) || text.iter().any(|byte| b"!@#%^".contains(byte)) => {
                Some(threshold)
            }
            Binding::Colon | Binding::Equals if is_setting(value) => Some(threshold),
            _ => Some(Threshold::Noise),
        }
    }
}

const CODE_ROOTS: &str =
    "process os env self this config cfg settings secrets var args import data";
pub(super) const PROSE: &str = "password secret token key is be must the a to of not for or";

/// Lower-case letters that end their line, as in YAML or INI, and are no common variable.
fn is_setting(value: &Value) -> bool {
    value.sample.len() >= 8
        && value.sample.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'-')
        && value.cursor.peek_byte().is_none_or(|next| b"\r\n\"".contains(&next))
}

pub(super) fn is_dotted_noise(text: &[u8]) -> bool {
    let is_code = text.iter().any(|byte| b"([{<$".contains(byte))
        || heuristics::words(text).take(1).any(|word| heuristics::is_listed(CODE_ROOTS, word));
    !is_code && !heuristics::is_word_like(text) && text.iter().any(u8::is_ascii_uppercase)
}

/// Whether it opens as code does: a call, an index, a field, a path, a reference.
pub(super) fn is_expression(text: &[u8]) -> bool {
    let operators = text.iter().take_while(|byte| b"&*!@$:.".contains(byte)).count();
    let length = text[operators..].iter().take_while(|&&byte| is_identifier(byte)).count();
    let (name, rest) = text[operators..].split_at(length);
    match rest {
        _ if heuristics::is_random(name) => false,
        [b'(' | b'[' | b'{' | b'<', ..] => heuristics::is_word_like(name) || name.len() <= 4,
        [b':', b':', ..] | [b'?' | b'!', b'.' | b'(' | b'[', ..] | [b'-', b'>', ..] | [b'-'] => {
            true
        }
        [b'.', field, ..] => {
            // A generated password may hold a dot too.
            let is_generated = heuristics::is_noisy(text)
                && !heuristics::is_listed(CODE_ROOTS, name)
                && !text.iter().any(|byte| b"([{".contains(byte));
            !field.is_ascii_digit() && !heuristics::is_random(rest) && !is_generated
        }
        [b'-', ..] => length == 0 && !heuristics::is_random(rest),
        _ => operators > 0 && (!heuristics::has_digit(name) || text.starts_with(b"!!")),
    }
}
