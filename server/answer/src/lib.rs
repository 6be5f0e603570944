//! Answers as text, for the CLI and MCP alike.
//!
//! Retrieved text is data: its control characters are shown, and none of its lines starts at the
//! margin, so it cannot pass for a heading, a warning or another hit.

pub mod heading;

use rookery_common::paging;
use rookery_protocol::answer::MessageFacts;
use rookery_protocol::{Problem, ServerScope, text};

const DEFAULT_BYTES: u32 = 10_000;
/// Kept free for the lines that name the scope and the next page.
const FOOTER_BYTES: usize = 175;

/// How the reader makes a call, so that a cut can name the one that continues it.
#[derive(Clone, Copy)]
pub enum Door {
    Cli,
    Mcp,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub door: Door,
    pub scope: ServerScope,
    pub max_bytes: usize,
}

impl Style {
    pub fn new(door: Door, scope: ServerScope, max_bytes: Option<u32>) -> Result<Self, Problem> {
        let max_bytes =
            paging::within("max_bytes", max_bytes.unwrap_or(DEFAULT_BYTES), 2_000..=10_000_000)?;
        Ok(Self { door, scope, max_bytes: max_bytes as usize })
    }

    pub fn read_call(self, address: &str, cursor: Option<&str>) -> String {
        let cursor =
            cursor.map(|cursor| format!(" {}", self.cursor_argument(cursor))).unwrap_or_default();
        let if_local = |argument| if self.scope == ServerScope::Local { argument } else { "" };
        match self.door {
            Door::Cli => format!("rookery read {address}{}{cursor}", if_local(" --local")),
            Door::Mcp => format!("read address=\"{address}\"{}{cursor}", if_local(" local=true")),
        }
    }

    pub fn cursor_argument(self, cursor: &str) -> String {
        match self.door {
            Door::Cli => format!("--cursor {cursor}"),
            Door::Mcp => format!("cursor=\"{cursor}\""),
        }
    }
}

/// An answer that programs take as JSON and agents as text.
pub trait Answer {
    type Json: serde::Serialize;

    fn into_json(self) -> Self::Json;

    fn to_text(&self, style: Style) -> String;

    fn is_complete(&self) -> bool {
        true
    }
}

/// An answer being written within its size.
pub struct Sheet {
    pub text: String,
    pub style: Style,
}

impl Sheet {
    pub fn new(style: Style, warnings: &[String]) -> Self {
        let text =
            warnings.iter().map(|it| format!("warning: {}\n", text::one_line(it, 300))).collect();
        Self { text, style }
    }

    pub fn note_left_out(&mut self, own_session: Option<&str>) {
        let argument = match self.style.door {
            Door::Cli => "--include-self",
            Door::Mcp => "include_self=true",
        };
        if let Some(address) = own_session {
            self.text +=
                &format!("note: your own session {address} is left out; {argument} keeps it\n");
        }
    }

    pub fn room(&self) -> usize {
        self.style.max_bytes.saturating_sub(self.text.len() + FOOTER_BYTES)
    }

    /// How many of the items fit: at least one, so that every page makes progress.
    pub fn fitting(&self, sizes: impl Iterator<Item = usize>) -> usize {
        let totals = sizes.scan(0, |total, size| {
            *total += size;
            Some(*total)
        });
        totals.enumerate().take_while(|(index, total)| *index == 0 || *total <= self.room()).count()
    }

    pub fn push(&mut self, item: &str) {
        const CUT: &str = "…\n";
        if item.len() <= self.room() {
            self.text.push_str(item);
        } else {
            self.text.push_str(text::prefix(item, self.room().saturating_sub(CUT.len())));
            self.text.push_str(CUT);
        }
    }

    /// Writes the items that fit. `cursors` continue after each item, and `next` after them all.
    pub fn list(mut self, items: &[String], cursors: &[String], next: Option<&str>) -> String {
        let shown = self.fitting(items.iter().map(String::len));
        items[..shown].iter().for_each(|item| self.push(item));
        self.finish(cursor_after(shown, cursors, next))
    }

    pub fn finish(mut self, next: Option<&str>) -> String {
        self.text += &format!("scope: {}\n", self.style.scope);
        if let Some(cursor) = next {
            self.text += &format!("more: repeat with {}\n", self.style.cursor_argument(cursor));
        }
        self.text
    }
}

pub fn cursor_after<'a>(
    shown: usize,
    cursors: &'a [String],
    next: Option<&'a str>,
) -> Option<&'a str> {
    let last_shown = shown.checked_sub(1).filter(|_| shown < cursors.len());
    last_shown.and_then(|last| cursors.get(last)).map(String::as_str).or(next)
}

/// `tool_result Bash [exit 1]`.
pub fn label(facts: &MessageFacts) -> String {
    let mut label = facts.kind.to_string();
    if let Some(tool) = &facts.tool {
        label += &format!(" {}", text::one_line(tool, 60));
    }
    match facts.exit_code.filter(|code| *code != 0) {
        Some(code) => label += &format!(" [exit {code}]"),
        None if facts.failed => label += " [failed]",
        None => {}
    }
    label += if facts.copied { " [copied]" } else { "" };
    label += if facts.superseded { " [superseded]" } else { "" };
    label
}
