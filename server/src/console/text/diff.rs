//! An edit as a diff.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use rookery_protocol::text::{prefix, visible};
use rookery_transcript::changes::ChangeLine;
use similar::{Algorithm, ChangeTag};

use super::highlighted;

/// Past this, lines that both sides share may show as changed.
const TIMEOUT: Duration = Duration::from_millis(5);

pub struct Diff<'a>(Vec<ChangeLine<'a>>);

impl<'a> Diff<'a> {
    /// A replacement repeats its surroundings on both sides. Those become context.
    pub fn new(lines: &[ChangeLine<'a>]) -> Self {
        let is_changed =
            |line: &ChangeLine| matches!(line, ChangeLine::Added(_) | ChangeLine::Removed(_));
        let mut shown = Vec::new();
        let deadline = Instant::now() + TIMEOUT;
        for run in lines.chunk_by(|a, b| is_changed(a) && is_changed(b)) {
            let old: Vec<_> =
                run.iter()
                    .filter_map(|change| {
                        if let ChangeLine::Removed(line) = change { Some(*line) } else { None }
                    })
                    .collect();
            let new: Vec<_> = run
                .iter()
                .filter_map(
                    |change| if let ChangeLine::Added(line) = change { Some(*line) } else { None },
                )
                .collect();
            if old.is_empty() || new.is_empty() {
                shown.extend(run);
                continue;
            }
            let operations =
                similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
            shown.extend(
                operations.iter().flat_map(|operation| operation.iter_changes(&old, &new)).map(
                    |change| match change.tag() {
                        ChangeTag::Equal => ChangeLine::Other(change.value()),
                        ChangeTag::Delete => ChangeLine::Removed(change.value()),
                        ChangeTag::Insert => ChangeLine::Added(change.value()),
                    },
                ),
            );
        }
        shown.retain(|change| !matches!(change, ChangeLine::Other(line) if line.starts_with("*** ") || line.starts_with("replace_all: ")));
        shown.dedup_by(|next, before| {
            *next == ChangeLine::Hunk && matches!(before, ChangeLine::File(_) | ChangeLine::Hunk)
        });
        Self(shown)
    }

    pub fn counts(&self) -> Markup {
        let added = self.0.iter().filter(|line| matches!(line, ChangeLine::Added(_))).count();
        let removed = self.0.iter().filter(|line| matches!(line, ChangeLine::Removed(_))).count();
        html! { span.counts { span.added { "+" (added) } " " span.removed { "−" (removed) } } }
    }

    pub fn is_longer_than(&self, lines: usize) -> bool {
        self.0.len() > lines
    }

    pub fn render(&self, most_lines: usize) -> Markup {
        let mut language = "";
        let lines = self.0.iter().take(most_lines).map(|line| {
            let code = |text| highlighted(&visible(prefix(text, 20 * most_lines)), language);
            match line {
                ChangeLine::File(path) => {
                    language = path.rsplit('.').next().unwrap_or_default();
                    html! { .file { (visible(path)) } }
                }
                ChangeLine::Hunk => html! { .hunk {} },
                ChangeLine::Added(text) => html! { ins { (code(text)) } },
                ChangeLine::Removed(text) => html! { del { (code(text)) } },
                ChangeLine::Other(text) => html! { div { (code(text)) } },
            }
        });
        html! { .diff { @for line in lines { (line) } } }
    }
}
