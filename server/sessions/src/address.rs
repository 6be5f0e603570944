//! Parses an address, which names a session, one of its messages, or some lines of a message.

use rookery_protocol::{Code, Problem, text};

/// `SESSION`, `SESSION/N`, `SESSION/N:LINE` or `SESSION/N:FIRST-LAST`.
pub struct Address<'a> {
    pub session: &'a str,
    pub number: Option<u32>,
    /// The first and the last line, counted from 1.
    pub lines: Option<(usize, usize)>,
}

impl<'a> Address<'a> {
    pub fn parse(given: &'a str) -> Result<Self, Problem> {
        let given = given.trim().trim_matches(['`', '"', '\'']).trim_end_matches([':', '/']);
        let Some((session, rest)) = given.rsplit_once('/') else {
            return Ok(Self { session: given, number: None, lines: None });
        };
        let number_and_lines = || {
            let Some((number, lines)) = rest.split_once(':') else {
                return Some((rest.parse().ok()?, None));
            };
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            let last = if last.is_empty() { usize::MAX } else { last.parse().ok()? };
            Some((number.parse().ok()?, Some((first.parse().ok()?, last))))
        };
        let (number, lines) = number_and_lines().ok_or_else(|| {
            Code::BadRequest.because(
                format!("`{}` is no address", text::one_line(given, 80)),
                "write SESSION, SESSION/N or SESSION/N:LINE, as `grep` and `search` print them",
            )
        })?;
        Ok(Self { session, number: Some(number), lines })
    }
}
