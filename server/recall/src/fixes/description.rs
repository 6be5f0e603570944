//! Reads what a fix did from its session's own messages, so that every mask applies.

use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_history::messages::Messages;
use rookery_protocol::recall::{RecallKey, Status, signatures};
use rookery_transcript::changes::{self, FileChange};
use rookery_transcript::{Effect, commands};

use super::ranking::Fix;
use super::script;

const MAX_DESCRIBED: usize = 3;
/// Of a longer script, only the part that replaces the failed one is shown.
const MAX_SCRIPT_BYTES: usize = 140;

pub struct Description {
    /// The line that showed the error.
    pub error_line: String,
    pub steps: Vec<Step>,
}

#[derive(PartialEq)]
pub enum Step {
    Ran(String),
    /// A file's name, and the first line that was added to it.
    Edited(String, Option<String>),
}

/// `None` if the messages no longer show the error.
pub async fn describe(tx: &mut TenantTx, fix: &Fix) -> Result<Option<Description>> {
    let mut messages = Messages::unordered(fix.session_id);
    let Some((entry, text)) = messages.get(tx, fix.failed_call.cast_unsigned()).await? else {
        return Ok(None);
    };
    let failed = commands::script(entry.tool.as_deref().unwrap_or_default(), text);
    let output = messages.get(tx, fix.failure.cast_unsigned()).await?.map_or("", |(_, text)| text);
    let mut errors = [Status::Failed, Status::Unknown]
        .into_iter()
        .flat_map(|status| signatures(&failed, output, status));
    let Some(error) = errors.find(|error| RecallKey::error(&error.text) == fix.error) else {
        return Ok(None);
    };
    let failed_part = script::words(script::failed_part(&failed, &error.line));
    let mut steps = Vec::new();
    for number in &fix.changes[fix.changes.len().saturating_sub(MAX_DESCRIBED)..] {
        let Some((entry, text)) = messages.get(tx, number.cast_unsigned()).await? else { continue };
        let is_tool_edit =
            entry.effects.iter().any(|effect| matches!(effect, Effect::Edited { .. }));
        let step = if is_tool_edit {
            edit(changes::file_changes(text, &entry.effects), &error.files)
        } else {
            let whole = commands::script(entry.tool.as_deref().unwrap_or_default(), text);
            let part = script::counterpart(&failed_part, &whole)
                .filter(|_| whole.len() > MAX_SCRIPT_BYTES);
            let lines = part.unwrap_or(&whole).lines().filter(|line| !line.starts_with("workdir:"));
            Some(Step::Ran(Vec::from_iter(lines).join("; ")))
        };
        let is_new = |step: &Step| {
            !steps.iter().any(|known| match (known, step) {
                (Step::Edited(known, _), Step::Edited(file, _)) => known == file,
                _ => known == step,
            })
        };
        let step = step.filter(is_new);
        steps.extend(step);
    }
    Ok((!steps.is_empty()).then_some(Description { error_line: error.line, steps }))
}

/// Of a call that edits several files, this takes one that the error names.
fn edit(changes: Vec<FileChange>, named: &[String]) -> Option<Step> {
    let edits = changes.iter().filter_map(|change| match change {
        FileChange::Edited(edit) => Some((edit.path.rsplit(['/', '\\']).next()?, edit)),
        _ => None,
    });
    let (file, edit) = edits.min_by_key(|(file, _)| !named.iter().any(|name| name == file))?;
    let added = edit.hunks.iter().find_map(|hunk| {
        let is_new = |line: &&str| !hunk.removed.lines().any(|old| old.trim() == *line);
        hunk.added
            .lines()
            .map(str::trim)
            .filter(|line| line.contains(char::is_alphabetic))
            .find(is_new)
    });
    Some(Step::Edited(file.into(), added.map(Into::into)))
}

impl Description {
    /// What was done, in about `bytes`. `show` writes some of the session's words in so many bytes.
    pub fn words(&self, bytes: usize, show: impl Fn(&str, usize) -> String) -> String {
        const FRAME_BYTES: usize = 30;
        let each = (bytes / self.steps.len()).saturating_sub(FRAME_BYTES);
        let describe = |step: &Step| match step {
            Step::Ran(script) => format!("ran {}", show(script, each)),
            Step::Edited(file, None) => format!("edited {}", show(file, each)),
            Step::Edited(file, Some(line)) => {
                format!("edited {}", show(&format!("{file}: {line}"), each))
            }
        };
        Vec::from_iter(self.steps.iter().map(describe)).join(", then ")
    }

    /// The same with none of the session's words.
    pub fn outline(&self) -> &'static str {
        let edits = self.steps.iter().filter(|step| matches!(step, Step::Edited(..))).count();
        match edits {
            0 => "ran another command",
            _ if edits == self.steps.len() => "edited the code",
            _ => "edited a file and ran a command",
        }
    }
}
