//! How a note is marked, so that it can be told from everything else once it is in a transcript.
//!
//! The marks use no character that a harness or JSON escapes.

use std::borrow::Cow;

pub const NOTE_START: &str = "[Rookery note] ";
/// Redaction masks what stands between these two, so no transcript stores another session's words.
pub const QUOTE_START: &str = "[[data: ";
pub const QUOTE_END: &str = " ]]";
pub const MAX_QUOTE_BYTES: usize = 500;

/// A note is one line, which some harnesses append to a command's output.
pub fn without_notes(output: &str) -> Cow<'_, str> {
    if !output.contains(NOTE_START) {
        return output.into();
    }
    let own = output.lines().map(|line| line.split(NOTE_START).next().unwrap_or_default());
    own.collect::<Vec<_>>().join("\n").into()
}
