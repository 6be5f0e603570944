//! What can be read from a record without knowing its harness.

use jiff::Timestamp;

use crate::json::{Document, Json};
use crate::lines::{records_after_cut, without_padding};

/// The line's first whole record.
fn record_on(line: &[u8]) -> Option<Document<'_>> {
    let line = without_padding(line);
    Document::prefix(line).ok().or_else(|| Some(records_after_cut(line).next()?.1))
}

/// When the record on this line was written, if it says.
pub fn record_time(line: &[u8]) -> Option<Timestamp> {
    let own = |record: Json| {
        let names = ["timestamp", "created_at", "createdAt", "created", "time", "ts", "sentAt"];
        names.iter().find_map(|name| record.get(name).time())
    };
    let document = record_on(line)?;
    let row = document.root().get("row");
    [document.root(), row, row.get("meta"), row.get("usage")].into_iter().find_map(own)
}

/// A line of a store's log, which is written again whenever its row changes.
pub fn is_row(line: &[u8]) -> bool {
    record_on(line).is_some_and(|document| {
        let record = document.root();
        matches!(record.get("type").name(), "row" | "head") || record.get("created").exists()
    })
}

/// Codex's compactions and Gemini CLI's resumes write the conversation so far again, and Claude Code
/// repeats its title and its last prompt.
pub fn repeats_history(line: &[u8]) -> bool {
    record_on(line).is_some_and(|document| {
        let record = document.root();
        record.get("payload").get("replacement_history").exists()
            || record.get("$set").get("messages").exists()
            || matches!(
                record.get("type").name(),
                "last-prompt" | "ai-title" | "custom-title" | "summary"
            )
    })
}
