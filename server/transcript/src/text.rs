//! Small operations on text.

const MAX_LABEL_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 1024;

/// Appends `piece` on a line of its own.
pub fn push_line(text: &mut String, piece: &str) {
    if !(text.is_empty() || piece.is_empty() || text.ends_with('\n')) {
        text.push('\n');
    }
    text.push_str(piece);
}

/// The text between the first `open` and the `close` that follows it.
pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// A name or title, fit to be kept in state and in a database column.
pub fn label(text: &str) -> Option<String> {
    bounded(text, MAX_LABEL_BYTES)
}

/// As [`label`], for a path or URL.
pub fn path(text: &str) -> Option<String> {
    bounded(text, MAX_PATH_BYTES)
}

pub fn bounded(text: &str, max_bytes: usize) -> Option<String> {
    let text = text[..text.floor_char_boundary(max_bytes)].replace(char::is_control, " ");
    (!text.trim().is_empty()).then_some(text)
}

/// The start of a text on one line, with an ellipsis if there is more.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced =
        words.filter(|word| !word.is_empty()).flat_map(|w| [' '].into_iter().chain(w.chars()));
    let mut characters = spaced.skip(1);
    let mut excerpt: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() {
        excerpt.pop();
        excerpt.truncate(excerpt.trim_end().len());
        excerpt.push('…');
    }
    excerpt
}
