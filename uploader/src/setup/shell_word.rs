//! Quotes text as one word of a shell script, and reads it back.

/// Quotes text as one word for any shell.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn unquoted(word: &str) -> String {
    let inside = word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    inside.unwrap_or(word).replace(r"'\''", "'")
}
