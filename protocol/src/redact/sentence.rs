//! A secret that follows its label in a sentence, or on the next line.

use super::Secret;
use super::cursor::Cursor;
use super::heuristics::{self, is_listed};
use super::label::{Evidence, Label};
use super::line::Line;

const MAX_WORDS: usize = 8;
const MAX_WORD: usize = 48;
const MAX_EMPTY_LINES: usize = 3;

/// The value follows these. In `password to …`, so may anything else.
const VERBS: &str = "is was be ist lautet est es é это";
const SIGNS: &str = ":=：—–是为は는";
/// These may stand between the label and the value.
const FILLERS: &str = "now still just simply currently actually has been will should must set \
    reset changed updated rotated generated теперь";
/// These open a phrase that says whose password it is.
const PREPOSITIONS: &str = "for of on to in at as i we you от для к für para pour de";

pub(super) fn scan(label: Label) -> Option<Secret> {
    // What follows sudo's prompt is the command's output; the password is never echoed.
    if label.start.before().ends_with(b"[sudo] ") {
        return None;
    }
    after_label(label).or_else(|| before_label(label))
}

/// `Use X as the password`
fn before_label(label: Label) -> Option<Secret> {
    let links: [&[u8]; 4] = [b" as the ", b" as your ", b" is the ", b" is your "];
    let lead = links
        .iter()
        .find_map(|link| label.start.before().strip_suffix(*link))
        .filter(|_| label.is_password)?;
    let offsets = (lead.len().saturating_sub(MAX_WORD)..lead.len()).rev();
    let start = offsets
        .map(|at| label.start.moved_to(at))
        .find(|at| matches!(at.previous(), 0..=b' ' | b'"'))?;
    let (secret, _) = label.value(start, Evidence::Adjacent, None)?;
    (secret.span.end <= lead.len()).then_some(secret)
}

fn after_label(label: Label) -> Option<Secret> {
    let mut cursor = label.end;
    let is_marked_up = skip_emphasis(&mut cursor);
    let is_member = skip_quote_before_colon(&mut cursor);
    let has_blank = cursor.skip_blanks();
    let sign = eat_sign(&mut cursor);
    let is_marked_up = is_marked_up | cursor.eat("** ");
    if is_member {
        // Only a string will do, since anything else here is JSON's own syntax.
        cursor.skip(64, |byte| byte.is_ascii_whitespace());
        cursor.peek_byte().filter(|first| b"\"'".contains(first))?;
        return label.value(cursor, Evidence::Adjacent, None).map(|(secret, _)| secret);
    }
    if let Some(secret) = on_next_line(label, cursor, sign) {
        return Some(secret);
    }
    match sign {
        // The rule for assignments, which knows code, has judged `password: …`.
        Some(':' | '=') if !is_marked_up && !label.is_translated => None,
        None if !has_blank => None,
        _ => in_sentence(label, cursor, sign.is_some()),
    }
}

fn skip_emphasis(cursor: &mut Cursor) -> bool {
    cursor.skip(2, |byte| b"*`".contains(&byte)) > 0
}

/// Passes the quote of `"password":`.
fn skip_quote_before_colon(cursor: &mut Cursor) -> bool {
    let mut ahead = *cursor;
    let is_quoted = ahead.eat_any(b"\"'") && ahead.peek_byte() == Some(b':');
    if is_quoted {
        *cursor = ahead;
    }
    is_quoted
}

fn eat_sign(cursor: &mut Cursor) -> Option<char> {
    let mut ahead = *cursor;
    let sign = ahead.next_letter()?;
    let is_dash = sign == '-' && ahead.skip_blanks();
    (SIGNS.contains(sign) || is_dash).then(|| {
        *cursor = ahead;
        sign
    })
}

fn in_sentence<'a>(label: Label<'a>, mut cursor: Cursor<'a>, has_sign: bool) -> Option<Secret> {
    let mut evidence = Some(if has_sign { Evidence::Stated } else { Evidence::Adjacent });
    let mut is_in_phrase = false;
    let mut may_open_phrase = !has_sign;
    let mut is_being_set = follows_setting_verb(label);
    for _ in 0..MAX_WORDS {
        cursor.skip_blanks();
        if let Some((secret, _)) = evidence.and_then(|given| label.value(cursor, given, None)) {
            return Some(secret);
        }
        let is_parenthetical = skip_parenthetical(&mut cursor);
        let word = if is_parenthetical { b"()".to_vec() } else { next_word(&mut cursor) };
        let has_colon = cursor.eat(":");
        let is_sign = word == b"=" || word == b"-" || word == "—".as_bytes();
        is_being_set |= is_listed("set reset changed updated rotated", &word);
        let is_linked = is_listed(VERBS, &word) || is_sign;
        let is_filler = is_parenthetical || is_listed(FILLERS, &word);
        let is_target = is_listed("to as", &word);
        is_in_phrase |= may_open_phrase && is_listed(PREPOSITIONS, &word);
        may_open_phrase = word == b"generated";
        let ends_sentence = word.last().is_none_or(|last| b".?!;,".contains(last));
        if ends_sentence || !(is_linked || is_filler || is_target || is_in_phrase) {
            return None;
        }
        if has_colon && let Some(secret) = on_next_line(label, cursor, Some(':')) {
            return Some(secret);
        }
        is_in_phrase &= !is_linked && !has_colon;
        evidence = match evidence {
            _ if is_linked || has_colon || is_target && is_being_set => Some(Evidence::Stated),
            _ if is_target => Some(Evidence::Adjacent),
            _ if is_filler => evidence,
            _ => None,
        };
    }
    None
}

/// Passes a short remark in parentheses.
pub(super) fn skip_parenthetical(cursor: &mut Cursor) -> bool {
    let mut ahead = *cursor;
    let is_parenthetical = ahead.eat("(")
        && ahead.skip(96, |byte| byte >= b' ' && !b"()\"".contains(&byte)) > 0
        && ahead.eat(")");
    if is_parenthetical {
        *cursor = ahead;
    }
    is_parenthetical
}

fn next_word(cursor: &mut Cursor) -> Vec<u8> {
    let mut word = String::new();
    while word.len() < MAX_WORD
        && cursor.peek_byte().is_some_and(|byte| byte > b' ' && !b"\":".contains(&byte))
    {
        word.extend(cursor.next_letter());
    }
    word.into_bytes()
}

fn follows_setting_verb(label: Label) -> bool {
    let lead = &label.start.before()[label.start.at.saturating_sub(24)..];
    let is_verb = |word: &[u8]| heuristics::ends_with_any(&["set", "change", "changed"], word);
    label.is_password && heuristics::words(lead).any(is_verb)
}

/// The value that stands alone on the next line, if the label's line ends at `cursor`.
fn on_next_line<'a>(
    label: Label<'a>,
    mut cursor: Cursor<'a>,
    sign: Option<char>,
) -> Option<Secret> {
    cursor.eat("**");
    cursor.skip_blanks();
    // YAML's `|` and `>-`, a shell's backslash, and the end of an XML tag.
    let is_continued = cursor.skip(2, |byte| b"|>-\\".contains(&byte)) > 0;
    if !cursor.peek_byte().is_some_and(|next| b"\r\n\"".contains(&next)) {
        return None;
    }
    let evidence = match sign {
        Some(':' | '：') => Evidence::Stated,
        Some(_) => Evidence::Adjacent,
        None if is_continued && label.start.previous() == b'<' || is_heading(label) => {
            Evidence::Adjacent
        }
        None => return None,
    };
    let mut line = Line::around(cursor)?;
    for _ in 0..=MAX_EMPTY_LINES {
        line = line.next()?;
        let mut text = line.text();
        text.eat("+");
        text.skip_blanks();
        let _is_bullet = text.eat("- ") || text.eat("* ");
        if text.eat("```") {
            text.skip(16, |byte| byte.is_ascii_alphabetic());
        }
        if line.ends_at(text) {
            continue;
        }
        let (secret, mut after) = label.value(text, evidence, None)?;
        after.eat_any(b",;.");
        let mut remark = after;
        let has_remark =
            remark.skip_blanks() && skip_parenthetical(&mut remark) && line.ends_at(remark);
        return (line.ends_at(after) || has_remark).then_some(secret);
    }
    None
}

/// `Password` or `API token`, as a form or a page has it, and not a file's or a variable's name.
fn is_heading(label: Label) -> bool {
    let name = &label.start.bytes[label.start.at..label.end.at];
    let is_capitalized = name.first().is_some_and(|first| !first.is_ascii_lowercase());
    let is_words = heuristics::words(name).count() <= 1 || name.contains(&b' ');
    is_words && (is_capitalized || label.is_password && label.start.previous() == b' ')
}
