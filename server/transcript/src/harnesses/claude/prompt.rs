//! Text in the user's role, of which a person typed only some.

use rookery_protocol::Kind;

use super::{block_text, tools};
use crate::Key;
use crate::context::Context;
use crate::duplicates::Side;
use crate::injected::{SplitText, opens};
use crate::json::Json;
use crate::text::{between, push_line};
use crate::tool::placeholder;

/// Elements that Claude Code puts around or beside a prompt.
const INJECTED_TAGS: &[&str] = &[
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
    "user-prompt-submit-hook",
    "session-start-hook",
    "ci-monitor-event",
];

/// Elements that make the whole text a notice, with whatever follows them.
const NOTIFICATION_TAGS: &[&str] =
    &["task-notification", "agent-notification", "bash-notification"];

/// Who a record in the user's role speaks for.
pub fn author(record: Json) -> Kind {
    match record.get("origin").get("kind").name() {
        _ if record.get("isCompactSummary").is_true() => Kind::System,
        "peer" | "coordinator" | "teammate" => Kind::AgentMessage,
        "task-notification" => Kind::Injected,
        _ if record.get("isMeta").is_true() => Kind::Injected,
        _ if record.get("promptSource").name() == "system" => Kind::Injected,
        _ if record.get("commandMode").name() == "task-notification" => Kind::Injected,
        _ => Kind::User,
    }
}

/// Emits whatever `content` holds besides tool results.
pub fn read(side: Side, key: Key, author: Kind, content: Json, cx: &mut Context) {
    let (parts, author) = split(author, content, cx);
    parts.emit(side, key, author, cx);
}

/// Emits what a person put in the queue. Notices about background tasks pass through it too.
pub fn enqueued(content: Json, cx: &mut Context) {
    let key = cx.key_by_time("queue-operation");
    let (parts, author) = split(Kind::User, content, cx);
    if !parts.own.is_empty() && !parts.own.starts_with("{\"task_id\":") {
        SplitText { injected: String::new(), ..parts }.emit(Side::Event, key, author, cx);
    }
}

fn split(mut author: Kind, content: Json, cx: &mut Context) -> (SplitText, Kind) {
    let mut parts = SplitText::default();
    for block in content.items().filter(|block| !tools::is_result(*block)) {
        let text = block_text(block, cx);
        let start = text.trim_start();
        let is_element = |tag| opens(start, tag) && start.contains(&format!("</{tag}>"));
        if placeholder(block).is_some() {
            push_line(&mut parts.attachments, &text);
        } else if author != Kind::User {
            push_line(&mut parts.own, &text);
        } else if NOTIFICATION_TAGS.iter().copied().any(is_element)
            || start.starts_with("[Request interrupted by")
        {
            push_line(&mut parts.injected, &text);
        } else {
            if is_element("teammate-message") {
                author = Kind::AgentMessage;
            } else if is_element("bash-stdout") || is_element("bash-stderr") {
                author = Kind::System;
            }
            parts.add(&text, INJECTED_TAGS);
        }
    }
    if let Some(typed) = as_typed(&parts.own).filter(|_| author == Kind::User) {
        parts.own = typed;
    }
    (parts, author)
}

/// A slash command or a shell escape as the person typed it, without its markup.
fn as_typed(text: &str) -> Option<String> {
    let text = text.trim();
    if let Some(command) = text.strip_prefix("<bash-input>") {
        return Some(format!("!{}", command.strip_suffix("</bash-input>")?));
    }
    if !opens(text, "command-name") && !opens(text, "command-message") {
        return None;
    }
    let name = between(text, "<command-name>", "</command-name>")?.trim_start_matches('/');
    let (arguments, after) = match text.split_once("<command-args>") {
        Some((_, rest)) => rest.rsplit_once("</command-args>")?,
        None => ("", text.rsplit_once("</command-")?.1.split_once('>')?.1),
    };
    let space = if arguments.is_empty() { "" } else { " " };
    Some(format!("/{name}{space}{arguments}{after}"))
}
