//! Works out which lines of a message a person has selected.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use rookery_protocol::{Code, Problem};

/// Anything shorter turns up by chance.
const MIN_DISTINCTIVE_BYTES: usize = 4;
const MAX_TEXT_LINES: usize = 500;

/// What to mask in a message.
pub enum Choice {
    /// Whole lines, numbered from 1 as `read` numbers them.
    Lines(Vec<RangeInclusive<usize>>),
    /// Text as a page showed it, wherever the message has it.
    Text(String),
}

pub struct Selection {
    pub number: u32,
    /// The whole message.
    pub text: String,
    /// Runs of whole lines, in order.
    pub spans: Vec<Range<usize>>,
    /// If there are any, only these texts are masked in those lines.
    pub parts: BTreeSet<String>,
}

impl Selection {
    pub fn new(number: u32, text: &str, choice: &Choice) -> Result<Self, Problem> {
        let selection = match choice {
            Choice::Lines(numbers) => {
                let is_chosen = |line, _: &_| numbers.iter().any(|run| run.contains(&line));
                let spans = runs_of_lines(text, is_chosen);
                Self { number, text: text.into(), spans, parts: BTreeSet::new() }
            }
            Choice::Text(shown) => {
                let is_partial = !shown.trim().contains('\n');
                Self::around(number, text, find_shown(text, shown.trim())?, is_partial)
            }
        };
        if selection.runs().all(|run| run.is_empty()) {
            return Err(Code::NotFound.because(
                "the message has no text on those lines",
                "write SESSION/N, SESSION/N:LINE or SESSION/N:FIRST-LAST, as `read` shows them",
            ));
        }
        Ok(selection)
    }

    /// The lines that hold these spans or, if `is_partial`, only the spans.
    fn around(number: u32, text: &str, mut found: Vec<Range<usize>>, is_partial: bool) -> Self {
        found.sort_by_key(|span| span.start);
        let mut ahead = found.iter().peekable();
        let spans = runs_of_lines(text, |_, line| {
            while ahead.next_if(|span| span.end <= line.start).is_some() {}
            ahead.peek().is_some_and(|span| span.start < line.end)
        });
        let parts = found.iter().filter(|_| is_partial).flat_map(|span| text[span.clone()].lines());
        let parts = parts.map(str::trim).filter(|part| !part.is_empty()).map(Into::into).collect();
        Self { number, text: text.into(), spans, parts }
    }

    pub fn runs(&self) -> impl Iterator<Item = &str> {
        self.spans.iter().map(|span| self.text[span.clone()].trim())
    }

    /// The same selection in another message, if that has these parts, or these lines whole.
    pub fn copy_in(&self, number: u32, text: &str) -> Option<Self> {
        let is_partial = !self.parts.is_empty();
        let is_whole_lines = |span: &Range<usize>| {
            let edges =
                [text[..span.start].rsplit('\n').next(), text[span.end..].split('\n').next()];
            edges.iter().flatten().all(|edge| edge.trim().is_empty())
        };
        let found: Vec<_> = if is_partial {
            self.parts.iter().flat_map(|part| occurrences(text, part)).collect()
        } else {
            let runs = self.runs().filter(|run| !run.is_empty());
            runs.flat_map(|run| occurrences(text, run)).filter(is_whole_lines).collect()
        };
        (!found.is_empty()).then(|| Self::around(number, text, found, is_partial))
    }
}

/// `is_chosen` gets each line's number and span, in order.
fn runs_of_lines(
    text: &str,
    mut is_chosen: impl FnMut(usize, &Range<usize>) -> bool,
) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let span = start..start + line.len();
        start = span.end;
        if is_chosen(number, &span) {
            match runs.last_mut() {
                Some(run) if run.end == span.start => run.end = span.end,
                _ => runs.push(span),
            }
        }
    }
    runs
}

fn occurrences(text: &str, wanted: &str) -> Vec<Range<usize>> {
    text.match_indices(wanted).map(|(start, found)| start..start + found.len()).collect()
}

/// A diff reorders lines and shows a repeated one once, so each line is also looked for alone.
fn find_shown(text: &str, shown: &str) -> Result<Vec<Range<usize>>, Problem> {
    let lines: BTreeSet<&str> = shown.lines().map(str::trim).collect();
    if lines.len() > MAX_TEXT_LINES {
        let detail = format!("the selection has more than {MAX_TEXT_LINES} lines");
        return Err(Code::TooLarge.because(detail, "select less, or mask the whole message"));
    }
    let find = |wanted: &str| match occurrences(text, wanted) {
        exact if exact.is_empty() => find_through_markup(text, wanted),
        exact => exact,
    };
    let missing = || {
        let hint = "select within one message, or tick its lines instead";
        Code::NotFound.because("this message does not have that text", hint)
    };
    let mut found = find(shown);
    let is_found_whole = !found.is_empty();
    for line in
        lines.into_iter().filter(|line| line.len() >= MIN_DISTINCTIVE_BYTES && *line != shown)
    {
        let more = find(line);
        if more.is_empty() && !is_found_whole {
            return Err(missing());
        }
        found.extend(more);
    }
    if found.is_empty() { Err(missing()) } else { Ok(found) }
}

/// Compares only letters and digits, since Markdown's marks are not on the screen.
fn find_through_markup(text: &str, shown: &str) -> Vec<Range<usize>> {
    let wanted: String = shown.chars().filter(|char| char.is_alphanumeric()).collect();
    if wanted.len() < MIN_DISTINCTIVE_BYTES {
        return Vec::new();
    }
    let mut letters = String::new();
    let mut offsets = Vec::new();
    for (offset, char) in text.char_indices().filter(|(_, char)| char.is_alphanumeric()) {
        letters.push(char);
        offsets.extend(offset..offset + char.len_utf8());
    }
    let is_mark = |char: char| !char.is_alphanumeric() && !char.is_whitespace();
    let in_text = |span: Range<usize>| {
        let mut start = offsets[span.start];
        let mut end = offsets[span.end - 1] + 1;
        if shown.starts_with(is_mark) {
            start = text[..start].trim_end_matches(is_mark).len();
        }
        if shown.ends_with(is_mark) {
            end = text.len() - text[end..].trim_start_matches(is_mark).len();
        }
        start..end
    };
    occurrences(&letters, &wanted).into_iter().map(in_text).collect()
}
