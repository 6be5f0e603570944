//! A word such as `password` in text for people, where no syntax ties a value to it.
//!
//! The words around it say little, so the value itself must look as if someone chose it.

use super::cursor::{Cursor, SYMBOL};
use super::heuristics::{self, SAMPLE_LENGTH, is_listed};
use super::name::{NameKind, PASSWORD_ENDINGS};
use super::table::ColumnProgress;
use super::value::{Threshold, Value};
use super::{Secret, assignment, sentence, table};

/// "Password" in other languages, in lower case.
pub(super) const TRANSLATIONS: [&str; 12] = [
    "пароль",
    "passwort",
    "kennwort",
    "mot de passe",
    "contraseña",
    "senha",
    "wachtwoord",
    "hasło",
    "密码",
    "密碼",
    "パスワード",
    "비밀번호",
];

const TOKEN_ENDINGS: &[&str] = &["token", "secret", "key"];

/// Words of those who write about passwords. With a number they look like one: `sha256`.
const JARGON: &str = "sha md base utf aes rsa bcrypt argon pbkdf scrypt scram hmac oauth http \
    bit bits byte bytes char chars character characters digit digits hash hashed encoded \
    varchar nvarchar int  uint";
/// What is said of a password, or stands on the line after a prompt for one.
const PREDICATES: &str = "plaintext cleartext insecure incorrect correct nonempty whatever \
    elsewhere somewhere continue username hardcoded overwritten forgotten written random strong \
    secure stored simple complex shorter longer weaker stronger lowercase uppercase redirect \
    remember complete obsolete unavailable temporary mandatory necessary readonly database \
    different present sufficient important irrelevant redundant consistent identical keychain \
    generate validate register separate adequate accurate dependent equivalent invariant";
const PREDICATE_ENDINGS: &[&str] = &[
    "ed", "ing", "ble", "ive", "ous", "ful", "ly", "less", "tion", "sion", "ment", "ness", "ity",
    "ical", "eral", "rnal", "onal",
];

/// How clearly the text says that the next word is the secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// `with password …`
    Adjacent,
    /// `the password is …`
    Stated,
}

#[derive(Clone, Copy)]
pub(super) struct Label<'a> {
    pub start: Cursor<'a>,
    pub end: Cursor<'a>,
    /// Otherwise a machine issued it.
    pub is_password: bool,
    /// Only an English name is also read as an assignment.
    pub is_translated: bool,
}

/// Reads what the name between `start` and `end` labels.
pub(super) fn scan(
    start: Cursor,
    end: Cursor,
    columns: &mut ColumnProgress,
    found: &mut Vec<Secret>,
) {
    let name = &start.bytes[start.at..end.at];
    let is_password = heuristics::ends_with_any(PASSWORD_ENDINGS, name);
    if (is_password || heuristics::ends_with_any(TOKEN_ENDINGS, name)) && !name.starts_with(b"-") {
        Label { start, end, is_password, is_translated: false }.scan(columns, found);
        // This is the costly question, and so comes last.
        if !is_password && !found.is_empty() && NameKind::of(name, false).is_none() {
            found.clear();
        }
    }
}

/// `trigger` is at the word's first letter, or at the `u` of that letter's escape.
pub(super) fn scan_translation(
    trigger: Cursor,
    word: &str,
    columns: &mut ColumnProgress,
    found: &mut Vec<Secret>,
) {
    let start = trigger.moved_to(
        trigger.at - usize::from(trigger.is_inside_escape() && trigger.rest()[0] == b'u'),
    );
    let mut end = start;
    if word.chars().all(|letter| end.eat_letter(letter)) {
        Label { start, end, is_password: true, is_translated: true }.scan(columns, found);
    }
}

impl<'a> Label<'a> {
    fn scan(self, columns: &mut ColumnProgress, found: &mut Vec<Secret>) {
        table::scan(self, columns, found);
        if found.is_empty() {
            found.extend(sentence::scan(self));
        }
    }

    /// The secret at `cursor`, if it is one, and the place after it. `delimiter` ends a cell.
    pub fn value(
        self,
        mut cursor: Cursor<'a>,
        evidence: Evidence,
        delimiter: Option<u8>,
    ) -> Option<(Secret, Cursor<'a>)> {
        let kind = if self.is_password { "password" } else { "secret" };
        let is_marked = cursor.eat("**") | cursor.eat_letter('“') | cursor.eat_letter('«');
        if cursor.peek_byte().is_some_and(|first| b"\"'`".contains(&first)) {
            let value = Value::read(cursor, Threshold::Password).filter(Value::is_quoted)?;
            if !self.is_secret(&value.sample, evidence == Evidence::Stated, 6) {
                return None;
            }
            let secret = value.whole(kind);
            cursor.at = secret.span.end;
            cursor.next_char();
            return Some((secret, cursor));
        }
        let (text, mut end) = bare_word(cursor, delimiter);
        let mut after = end;
        after.skip(4, |byte| b"*)".contains(&byte));
        // In "the password is stored elsewhere", the sentence goes on.
        let is_last = is_marked || after.peek_byte() != Some(b' ') || !continues_sentence(after);
        let min_word_length = if delimiter.is_some() { 6 } else { 8 };
        if !self.is_secret(&text, evidence == Evidence::Stated && is_last, min_word_length)
            || self.is_password && is_reference(&text, evidence)
        {
            return None;
        }
        if text.len() == SAMPLE_LENGTH {
            end.skip(usize::MAX, |byte| is_in_word(byte, delimiter));
            after = end;
        }
        Some((Secret { span: cursor.at..end.at, kind }, after))
    }

    fn is_secret(self, text: &[u8], may_be_word: bool, min_word_length: usize) -> bool {
        let is_assignment = text.windows(2).any(|pair| pair[0] == b'=' && pair[1] != b'=')
            && text.split(|&byte| byte == b'=').next().is_some_and(heuristics::is_word_like);
        if text.len() < 6
            || is_assignment
            || assignment::is_expression(text) && !assignment::is_dotted_noise(text)
        {
            return false;
        }
        if !self.is_password {
            return Threshold::Noise.is_met_by(text);
        }
        let is_address =
            text.contains(&b'@') && text.contains(&b'.') && heuristics::is_word_like(text);
        let has_any = |list| heuristics::words(text).any(|word| is_listed(list, word));
        let is_described = has_any(JARGON)
            && heuristics::words(text).count() <= 4
            && !heuristics::is_random(text)
            && !has_symbol(text);
        if !Threshold::Password.is_met_by(text) || is_address || is_described {
            return false;
        }
        if text.contains(&b' ') {
            return may_be_word && !has_any(assignment::PROSE) && text[0].is_ascii_lowercase();
        }
        let has_letter = text.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
        match (has_letter, heuristics::has_digit(text)) {
            (false, _) => may_be_word && text.iter().all(u8::is_ascii_digit),
            (true, true) => true,
            _ if text.is_ascii() && (has_symbol(text) || heuristics::is_noisy(text)) => true,
            _ => may_be_word && text.len() >= min_word_length && is_password_like_word(text),
        }
    }
}

/// A path, a date, a version or a shell's prompt. With no verb before it, also a ticket or a branch.
fn is_reference(text: &[u8], evidence: Evidence) -> bool {
    let is_lower = !text.iter().any(u8::is_ascii_uppercase);
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let dashed: Vec<&[u8]> = text.split(|&byte| byte == b'-').collect();
    let is_path = is_lower && text.contains(&b'/') && text.contains(&b'.');
    let is_date =
        dashed.len() >= 3 && dashed[0].len() == 4 && is_number(dashed[0]) && is_number(dashed[1]);
    let is_version = text.starts_with(b"v")
        && text.contains(&b'.')
        && text[1..].split(|&byte| byte == b'.').all(is_number);
    let is_prompt =
        text.contains(&b'@') && text.windows(2).any(|pair| pair == b":~" || pair == b":/");
    let is_ticket = matches!(dashed[..], [project, number] if project.iter().all(u8::is_ascii_uppercase) && is_number(number));
    let is_branch = is_lower
        && dashed.len() >= 3
        && dashed[..2].iter().all(|word| word.iter().all(u8::is_ascii_lowercase));
    is_path
        || is_date
        || is_version
        || is_prompt
        || evidence == Evidence::Adjacent && (is_ticket || is_branch)
}

fn is_in_word(byte: u8, delimiter: Option<u8>) -> bool {
    byte > b' ' && byte < SYMBOL && !b"\"'`\\<".contains(&byte) && Some(byte) != delimiter
}

/// A sample up to the next blank, less the punctuation of the sentence around it.
fn bare_word(start: Cursor, delimiter: Option<u8>) -> (Vec<u8>, Cursor) {
    let is_inside = |byte| is_in_word(byte, delimiter);
    let mut cursor = start;
    let mut text = cursor.take(SAMPLE_LENGTH, is_inside);
    if text.len() == SAMPLE_LENGTH {
        return (text, cursor);
    }
    let punctuation: &[u8] = if text.ends_with(b"**") { b".,;:?)*" } else { b".,;:?)" };
    while text.pop_if(|last| punctuation.contains(last)).is_some() {}
    if text.ends_with(b"**") {
        text.truncate(text.len() - 2);
    }
    cursor = start;
    cursor.skip(text.len(), is_inside);
    (text, cursor)
}

fn continues_sentence(mut cursor: Cursor) -> bool {
    cursor.skip_blanks();
    let word = cursor.take(8, |byte| byte.is_ascii_alphanumeric());
    !word.is_empty() && !is_listed("and but so if", &word)
}

/// A last `!` may be the sentence's.
fn has_symbol(text: &[u8]) -> bool {
    let inner = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
    inner.iter().any(|byte| b"!@#$%^&".contains(byte))
}

/// `swordfish` and `correct-horse-battery`, but not `expired` or `hashedPassword`.
fn is_password_like_word(text: &[u8]) -> bool {
    let word = text.strip_suffix(b"!").unwrap_or(text);
    let is_lower = word.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'-');
    let is_capitalized = word.iter().all(u8::is_ascii_alphabetic) && word[0].is_ascii_uppercase();
    let is_predicate =
        is_listed(PREDICATES, word) || heuristics::ends_with_any(PREDICATE_ENDINGS, word);
    let is_about_password = heuristics::words(word).any(|part| is_listed(assignment::PROSE, part));
    // Two words are more often `read-only` or `PlainText` than a passphrase.
    let is_plain = (is_lower || is_capitalized) && heuristics::words(word).count() != 2;
    is_plain && !is_predicate && !is_about_password
}
