//! A message of Cursor's older transcript, which is plain text.

use rookery_protocol::Kind;

use super::{prompt, results};
use crate::context::Context;
use crate::text::push_line;
use crate::{Key, Outcome, chat};

/// A role's line, and then text in which a marker starts each thought, call and result.
pub fn read(key: Key, message: &str, cx: &mut Context) {
    let (role, text) = message.split_once('\n').unwrap_or((message, ""));
    if role.trim() == "user:" {
        return prompt::read(key, text, cx);
    }
    let lines: Vec<&str> = text.lines().collect();
    let is_marker = |line: &str| {
        ["[Thinking]", "[Tool call]", "[Tool result]"].iter().any(|marker| line.starts_with(marker))
    };
    // A marked part goes on for as long as its lines are indented.
    let mut is_marked = lines.first().is_some_and(|line| is_marker(line));
    let parts = lines.chunk_by(|_, next| {
        let ends = is_marker(next)
            || (is_marked && !next.is_empty() && !next.starts_with(char::is_whitespace));
        is_marked = if ends { is_marker(next) } else { is_marked };
        !ends
    });
    for (index, part) in parts.enumerate() {
        let key = key.nth(index);
        let below = part[1..].iter().map(|line| line.trim());
        match part[0].split_once(']').map(|(marker, rest)| (marker, rest.trim())) {
            Some(("[Thinking", first)) => cx.add_message(
                key,
                Kind::Thinking,
                [first].into_iter().chain(below).collect::<Vec<_>>().join("\n").trim(),
            ),
            Some(("[Tool call", tool)) => {
                let mut arguments: Vec<(&str, String)> = Vec::new();
                for line in below.filter(|line| !line.is_empty()) {
                    match (
                        line.split_once(": ").filter(|(name, _)| !name.contains(' ')),
                        arguments.last_mut(),
                    ) {
                        (Some((name, value)), _) => arguments.push((name, value.into())),
                        (None, Some((_, value))) => push_line(value, line),
                        (None, None) => arguments.push(("input", line.into())),
                    }
                }
                chat::call_with(key, tool, tool, arguments.into_iter().collect(), cx);
            }
            Some(("[Tool result", tool)) => {
                let text = below.collect::<Vec<_>>().join("\n").trim().into();
                results::add(key, tool, text, Outcome::default(), cx)
            }
            _ => cx.add_message(key, Kind::Assistant, part.join("\n").trim()),
        }
    }
}
