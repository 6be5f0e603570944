//! What a tool's result says that an edit really changed. The call alone may hold only part of a
//! line, or a whole file of which little is new.

use super::Hunk;
use crate::json::Json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AppliedEdit {
    /// The whole lines that were removed and added.
    Patched(Hunk),
    /// What the file held before the call replaced all of it.
    Overwrote(String),
}

impl AppliedEdit {
    /// From the `toolUseResult` of Claude Code.
    pub(crate) fn of_claude(tool: &str, details: Json) -> Option<Self> {
        let original = details.get("originalFile");
        if tool == "Write" && original.is_string() && !original.text().is_empty() {
            return Some(Self::Overwrote(original.text().into_owned()));
        }
        // The patch then has the person's own lines too.
        if details.get("userModified").is_true() {
            return None;
        }
        let mut hunk = Hunk::default();
        for line in
            details.get("structuredPatch").items().flat_map(|part| part.get("lines").items())
        {
            hunk.push_diff_line(&line.text());
        }
        (hunk != Hunk::default()).then_some(Self::Patched(hunk))
    }

    /// From the `resultDisplay` of Gemini CLI and Qwen Code.
    pub(crate) fn of_display(display: Json) -> Option<Self> {
        Self::of_diff(&display.get("fileDiff").text())
    }

    /// From a unified diff of one file.
    pub(crate) fn of_diff(diff: &str) -> Option<Self> {
        let mut hunk = Hunk::default();
        diff.lines()
            .skip_while(|line| !line.starts_with("@@"))
            .for_each(|line| hunk.push_diff_line(line));
        (hunk != Hunk::default()).then_some(Self::Patched(hunk))
    }
}
