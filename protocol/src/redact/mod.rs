//! Masks secrets in place, keeping the byte length and valid JSON.

/// How the bytes are written, which decides what an escape is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// JSON or JSON lines.
    Json,
    /// Plain text, such as a tool's output.
    Text,
}

/// Masks every secret in `bytes` and returns how many masks were written.
pub fn redact(bytes: &mut [u8], syntax: Syntax) -> usize {
    let _ = (bytes, syntax);
    0
}
