//! Turns answers into JSON for programs and into text for agents.
//!
//! A capability implements [`Answer`] and writes its text with a [`TextWriter`], which keeps the
//! text within a byte budget. The CLI and MCP get the same text, apart from how it spells a call.
//!
//! Retrieved text is data. Its control characters are made visible and none of its lines starts at
//! the margin, so it cannot pass for a heading, a warning or another hit.

pub mod describe;
mod format;
mod writer;

use serde::Serialize;

pub use crate::format::Format;
pub use crate::writer::{TextWriter, cursor_after};

/// An answer that programs take as JSON and agents take as text.
pub trait Answer {
    type Json: Serialize;

    /// Whether responses say if the answer is complete. Set it to false for an answer that is
    /// always whole.
    const REPORTS_COMPLETENESS: bool = true;

    fn into_json(self) -> Self::Json;

    fn into_text(self, writer: TextWriter) -> String;

    /// Only answers that are tables have this form.
    fn to_csv(&self) -> Option<String> {
        None
    }

    /// False when something may be missing that a further page would not supply.
    fn is_complete(&self) -> bool {
        true
    }
}

/// An answer whose text was written while the work was done.
///
/// The message bus marks as read only the messages that fit the text, so it has to write the text
/// before it commits.
pub struct Rendered<T> {
    pub json: T,
    pub text: String,
    pub is_complete: bool,
}

impl<T> Rendered<T> {
    pub fn new(json: T, text: String) -> Self {
        Self { json, text, is_complete: true }
    }
}

impl<T: Serialize> Answer for Rendered<T> {
    type Json = T;

    fn into_json(self) -> T {
        self.json
    }

    fn into_text(self, _: TextWriter) -> String {
        self.text
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }
}
