//! The `data` and `stringData` of a Kubernetes Secret, whatever their entries are called.
//!
//! Both are looked for on either side of `kind`, since kubectl sorts members by name.

use std::iter::successors;

use super::Secret;
use super::cursor::{Char, Cursor};
use super::heuristics::{self, SAMPLE_LENGTH};
use super::line::Line;
use super::value::{Threshold, Value};

const KIND: &str = "kubernetes";
/// Each enclosing object may be read once more, so this keeps time linear.
const MAX_NESTING: usize = 32;
/// Between two tokens of JSON there may be a line break, a file's name and a line number.
const MAX_GAP: usize = 256;

/// Reads on from the `Secret` of `kind: Secret`.
pub(super) fn scan(word: Cursor, found: &mut Vec<Secret>) {
    let mut after = word;
    let is_in_name = |byte| heuristics::is_base64url(byte) || byte == b'.';
    if !after.eat("Secret") || after.peek_byte().is_some_and(is_in_name) {
        return;
    }
    let quote = after.next_if(|char| b"\"'".contains(&char.byte));
    match (name_before(word.before(), b"kind"), quote) {
        (Some(Style::Json), Some(quote)) => json(word, quote, found),
        (Some(Style::Yaml), _) => {
            let is_quoted = word.before().last().is_some_and(|byte| b"\"'".contains(byte));
            if let Some(line) = Line::around(if is_quoted { after } else { word }) {
                yaml(line, found);
            }
        }
        _ => {}
    }
}

enum Style {
    Json,
    Yaml,
}

/// How `text` ends, if it is with `name` and a colon.
fn name_before(text: &[u8], name: &[u8]) -> Option<Style> {
    let trimmed = |text: &[u8]| {
        let marks = text.iter().rev().take(MAX_GAP).take_while(|byte| b"\"'\\ ".contains(byte));
        text.len() - marks.count()
    };
    let before_colon = text[..trimmed(text)].strip_suffix(b":")?;
    let lead = &before_colon[..trimmed(before_colon)];
    let style = if lead.len() < before_colon.len() { Style::Json } else { Style::Yaml };
    lead.ends_with(name).then_some(style)
}

/// A line of YAML.
struct YamlLine<'a> {
    line: Line<'a>,
    /// A list's dash and a patch's sign count as indentation.
    indent: usize,
    opens_item: bool,
    text: Cursor<'a>,
}

impl<'a> YamlLine<'a> {
    fn read(line: Line<'a>) -> Self {
        let mut text = line.text();
        let lead = text.take(2 * MAX_NESTING, |byte| b" +-".contains(&byte));
        Self { line, indent: lead.len(), opens_item: lead.ends_with(b"- "), text }
    }

    fn opens_with(&self, literal: &str) -> bool {
        let mut text = self.text;
        text.eat(literal)
    }

    fn is_comment_or_blank(&self) -> bool {
        self.opens_with("#") || self.line.ends_at(self.text) && !self.is_separator()
    }

    fn is_separator(&self) -> bool {
        self.text.before().ends_with(b"---") && self.line.ends_at(self.text)
    }
}

fn entries<'a>(
    from: Line<'a>,
    step: fn(Line<'a>) -> Option<Line<'a>>,
) -> impl Iterator<Item = YamlLine<'a>> {
    successors(step(from), move |&line| step(line))
        .map(YamlLine::read)
        .filter(|entry| !entry.is_comment_or_blank())
}

fn yaml(line: Line, found: &mut Vec<Secret>) {
    let kind = YamlLine::read(line);
    if !kind.opens_with("kind:") {
        return;
    }
    let is_in_object = |entry: &YamlLine| {
        let is_next_kind = entry.indent == kind.indent && entry.opens_with("kind:");
        entry.indent >= kind.indent && !entry.is_separator() && !is_next_kind
    };
    let opens_object = |entry: &YamlLine| entry.opens_item && entry.indent == kind.indent;
    let mut is_at_first = kind.opens_item;
    let earlier = entries(line, Line::previous).take_while(|entry| {
        !std::mem::replace(&mut is_at_first, opens_object(entry)) && is_in_object(entry)
    });
    // A list directly under a member, such as `ownerReferences`, is indented more deeply.
    let later =
        entries(line, Line::next).take_while(|entry| is_in_object(entry) && !opens_object(entry));
    for member in earlier.chain(later).filter(|entry| entry.indent == kind.indent) {
        if member.opens_with("data:") || member.opens_with("stringData:") {
            yaml_values(&member, found);
        }
    }
}

fn yaml_values(data: &YamlLine, found: &mut Vec<Secret>) {
    flow_values(data, found);
    let mut name_indent = None;
    let is_inside = |entry: &YamlLine| entry.indent > data.indent && !entry.is_separator();
    for entry in entries(data.line, Line::next).take_while(is_inside) {
        let mut value = entry.text;
        // What lies deeper than the names is a value that spans lines.
        if entry.indent <= *name_indent.get_or_insert(entry.indent) {
            value.skip(SAMPLE_LENGTH, |byte| heuristics::is_base64url(byte) || byte == b'.');
            if !(value.eat(":") && value.skip_blanks()) || value.eat_any(b"|>") {
                continue;
            }
        }
        let end = entry.line.end();
        let quoted = Value::read(value, Threshold::Anything).filter(Value::is_quoted);
        found.extend(match quoted.filter(|_| value.at > entry.text.at && value.at < end.at) {
            Some(quoted) => unless_placeholder(quoted),
            None => rest_of_line(value, end),
        });
    }
}

/// `data: {name: value, other: value}`
fn flow_values(data: &YamlLine, found: &mut Vec<Secret>) {
    let mut cursor = data.text;
    cursor.skip(16, |byte| byte.is_ascii_alphabetic());
    if !cursor.eat(": {") {
        return;
    }
    loop {
        cursor.skip(SAMPLE_LENGTH, |byte| heuristics::is_base64url(byte) || b". ".contains(&byte));
        let Some(value) = cursor.eat(": ").then(|| Value::read(cursor, Threshold::Token)).flatten()
        else {
            return;
        };
        cursor = value.cursor;
        found.extend(unless_placeholder(value).inspect(|secret| cursor.at = secret.span.end));
        cursor.eat_any(b"\"'");
        if !cursor.eat(",") {
            return;
        }
    }
}

fn rest_of_line(start: Cursor, end: Cursor) -> Option<Secret> {
    let mut ahead = start;
    let sample: Vec<u8> = (0..SAMPLE_LENGTH)
        .map_while(|_| ahead.next_char().filter(|_| ahead.at <= end.at))
        .map(|char| char.byte)
        .collect();
    let has_content = sample.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    (has_content && !heuristics::is_placeholder(&sample))
        .then_some(Secret { span: start.at..end.at, kind: KIND })
}

fn unless_placeholder(value: Value) -> Option<Secret> {
    (!heuristics::is_placeholder(&value.sample)).then(|| value.whole(KIND))
}

fn json(word: Cursor, quote: Char, found: &mut Vec<Secret>) {
    let bytes = word.bytes;
    let is_kind = |at: usize| name_before(&bytes[..=at], b"kind").is_some();
    let backward = memchr::memrchr3_iter(b'{', b'}', b':', word.before()).skip(1);
    let forward = memchr::memchr3_iter(b'{', b'}', b':', word.rest()).map(|at| word.at + at);
    let marks: [(Box<dyn Iterator<Item = usize>>, u8); 2] =
        [(Box::new(backward), b'}'), (Box::new(forward), b'{')];
    for (positions, inward) in marks {
        let mut nesting = 0;
        for at in positions {
            match bytes[at] {
                b':' if nesting == 0 && is_kind(at) => break,
                b':' if nesting == 0 => json_values(word.moved_to(at), quote, found),
                b':' => {}
                brace if brace == inward && nesting < MAX_NESTING => nesting += 1,
                brace if brace != inward && nesting > 0 => nesting -= 1,
                _ => break,
            }
        }
    }
}

/// Reads the object after `colon`, if that follows the name `data` or `stringData`.
fn json_values(mut colon: Cursor, quote: Char, found: &mut Vec<Secret>) {
    colon.at += 1;
    let is_data = [&b"data"[..], b"stringData"].iter().any(|name| {
        matches!(name_before(colon.before(), name), Some(Style::Json))
            && name_before(colon.before(), b"metadata").is_none()
    });
    let mut cursor = colon;
    cursor.skip_blanks();
    if !is_data || !cursor.eat("{") {
        return;
    }
    let is_quote =
        |char: Char| char.byte == quote.byte && (char.byte != b'"' || char.depth == quote.depth);
    let pass_quote = |cursor: &mut Cursor| {
        let is_gap = |char: Char| !is_quote(char) && !b"{}".contains(&char.byte);
        (0..MAX_GAP).map_while(|_| cursor.next_if(is_gap)).count();
        cursor.next_if(is_quote).is_some()
    };
    while pass_quote(&mut cursor) && pass_quote(&mut cursor) && cursor.eat(":") {
        cursor.skip_blanks();
        if cursor.next_if(is_quote).is_none() {
            continue;
        }
        let start = cursor;
        // A string that was cut short ends with its line, or with the string around it.
        let is_inside = |char: Char| match char.byte {
            b'"' if quote.byte == b'"' => char.depth > quote.depth,
            ..b' ' => quote.byte == b'"' && char.depth > quote.depth,
            byte => byte != quote.byte && byte != b'"',
        };
        while cursor.next_if(is_inside).is_some() {}
        found.extend(rest_of_line(start, cursor));
        if cursor.next_if(is_quote).is_none() {
            return;
        }
    }
}
