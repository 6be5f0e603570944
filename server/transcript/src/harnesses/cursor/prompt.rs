//! Separates what a person typed from what Cursor sends in the user's role.

use jiff::Timestamp;
use jiff::fmt::strtime;
use rookery_protocol::Kind;

use crate::Key;
use crate::context::Context;
use crate::injected::{SplitText, opens};
use crate::text::push_line;

const INJECTED_TAGS: &[&str] = &["system_reminder", "attached_files", "user_info"];
/// A text that starts with one of these elements, and holds no query, is context for the model.
const CONTEXT_TAGS: &[&str] = &[
    "additional_data",
    "agent_skills",
    "agent_transcripts",
    "always_applied_workspace_rules",
    "available_subagent_types",
    "dynamic_tools",
    "git_status",
    "hooks_context",
    "mcp_file_system",
    "mcp_instructions",
    "open_and_recently_viewed_files",
    "project_layout",
    "rules",
    "system_notification",
    "timestamp",
    "user_info",
];
/// How the prompts start that Cursor writes itself, even inside a query.
const WRITTEN_BY_CURSOR: &[(&str, Kind)] = &[
    ("[Previous conversation summary]", Kind::System),
    ("The following task has finished. If you were already aware", Kind::Injected),
    ("Perform any necessary follow-up actions in response to the subagent", Kind::Injected),
    ("Briefly inform the user about the task result", Kind::Injected),
];

pub fn read(key: Key, text: &str, cx: &mut Context) {
    read_as(Kind::User, key, text, cx);
}

/// `author` is the kind of whatever is not marked as Cursor's.
pub fn read_as(mut author: Kind, key: Key, text: &str, cx: &mut Context) {
    let mut parts = SplitText::default();
    if let Some((before, query, after)) = around_query(text) {
        parts.own = query.trim().into();
        push_line(&mut parts.injected, before.trim());
        push_line(&mut parts.injected, after.trim());
        if cx.time.is_none() {
            cx.set_time(stated_time(before));
        }
    } else {
        parts.add(text, INJECTED_TAGS);
        if CONTEXT_TAGS.iter().any(|tag| opens(parts.own.trim_start(), tag)) {
            author = Kind::Injected;
        }
    }
    let written = WRITTEN_BY_CURSOR.iter().find(|(start, _)| parts.own.starts_with(start));
    cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
    cx.add_message(key, written.map_or(author, |(_, kind)| *kind), parts.own);
}

fn around_query(text: &str) -> Option<(&str, &str, &str)> {
    // Cursor's own instructions mention the tag, in the middle of a line.
    let starts = || text.match_indices("<user_query").map(|(at, _)| at);
    let at = starts().find(|at| *at == 0 || text[..*at].ends_with('\n')).or(starts().next())?;
    let rest = Some(&text[at..]).filter(|rest| opens(rest, "user_query"))?.split_once('>')?.1;
    let (query, after) = rest.rsplit_once("</user_query>")?;
    Some((&text[..at], query, after))
}

/// Reads `<timestamp>Sunday, Mar 1, 2026, 9:05 AM (UTC+5:30)</timestamp>`.
fn stated_time(context: &str) -> Option<Timestamp> {
    let stated = context.split_once("<timestamp>")?.1.split_once(")</timestamp>")?.0;
    let (local, offset) = stated.split_once(", ")?.1.split_once(" (UTC")?;
    let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
    let hours: i8 = if hours.is_empty() { 0 } else { hours.parse().ok()? };
    let text = format!("{local} {hours:+03}{minutes}");
    strtime::parse("%b %d, %Y, %I:%M %p %z", text).ok()?.to_timestamp().ok()
}
