//! Cline. It gives tool results and its own instructions to the model as the user's text.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::injected::opens;
use crate::json::Json;
use crate::text::{between, path};
use crate::tool::content_text;
use crate::{Key, Outcome, Tokens, chat, rows};

const USER_TEXT_TAGS: &[&str] = &["task", "feedback", "answer", "user_message", "user_input"];
const INSTRUCTIONS: &[&str] = &[
    "<environment_details>",
    "<explicit_instructions",
    "# task_progress",
    "# TODO LIST",
    "[TASK RESUMPTION]",
    "[ERROR] ",
    "The user has provided feedback",
];
/// Tools that show the user a message, each with the argument that holds its text.
const MESSAGE_TOOLS: &[(&str, &str)] = &[
    ("attempt_completion", "result"),
    ("ask_followup_question", "question"),
    ("plan_mode_respond", "response"),
];

/// Without native tool calls, the model writes these as elements in its text.
const INLINE_TOOLS: &[&str] = &[
    "access_mcp_resource",
    "ask_followup_question",
    "attempt_completion",
    "browser_action",
    "execute_command",
    "list_code_definition_names",
    "list_files",
    "new_task",
    "plan_mode_respond",
    "read_file",
    "replace_in_file",
    "search_files",
    "thinking",
    "use_mcp_tool",
    "web_fetch",
    "write_to_file",
];

pub fn read(record: Json, cx: &mut Context) {
    let Some((key, message)) = rows::row(record, cx) else { return };
    cx.set_time(message.get("ts").time());
    let model = message.get("modelInfo");
    cx.set_model(model.get("modelId").or(model.get("id")));
    let role = message.get("role").name();
    let mut blocks = message.get("content").items().enumerate();
    while let Some((index, block)) = blocks.next() {
        let key = key.nth(index);
        let tool = block.get("name").name();
        let text = block.get("text").or(block).text();
        let answer = content_text(block.get("content"));
        match MESSAGE_TOOLS.iter().find(|(name, _)| *name == tool) {
            Some((_, words)) => {
                cx.add_message(key, Kind::Assistant, block.get("input").get(words).text())
            }
            None if role == "assistant" && block.get("type").name() == "text" => {
                reply(key, &text, cx)
            }
            // The result itself is the next block.
            None if text.trim_end().ends_with("] Result:") => {
                let output = blocks.next().map(|(_, next)| content_text(next)).unwrap_or_default();
                user_text(key, &format!("{text}\n{output}"), cx)
            }
            None if MESSAGE_TOOLS.iter().any(|(name, _)| {
                answer.strip_prefix('[').is_some_and(|rest| rest.starts_with(name))
            }) =>
            {
                user_text(key, &answer, cx)
            }
            None => {
                chat::blocks(key, role, block, user_text, cx);
                feedback(key, &answer, cx);
            }
        }
    }
    let metrics = message.get("metrics");
    if metrics.get("tokens").exists() {
        cx.add_reply(
            cx.within_session(key),
            Tokens::read(metrics.get("tokens"), ["prompt", "completion", "cached", ""]),
        );
    } else if metrics.exists() {
        cx.add_reply(
            cx.within_session(key),
            Tokens::read(
                metrics,
                ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"],
            )
            .without_cache_in_input(),
        );
    }
}

fn reply(key: Key, mut text: &str, cx: &mut Context) {
    for index in 0.. {
        let key = key.nth(index);
        let opening = text.match_indices('<').find_map(|(at, _)| {
            let tool = INLINE_TOOLS.iter().find(|tool| opens(&text[at..], tool))?;
            (at == 0 || text[..at].ends_with('\n')).then_some((at, *tool))
        });
        let Some((at, tool)) = opening else {
            return cx.add_message(key, Kind::Assistant, text.trim());
        };
        cx.add_message(key.part("words"), Kind::Assistant, text[..at].trim());
        let (inside, rest) = element(&text[at..], tool);
        text = rest;
        match MESSAGE_TOOLS.iter().find(|(name, _)| *name == tool) {
            _ if tool == "thinking" => cx.add_message(key, Kind::Thinking, inside),
            Some((_, words)) => cx.add_message(
                key,
                Kind::Assistant,
                arguments(inside)
                    .find(|(name, _)| name == words)
                    .map_or(inside, |(_, value)| value),
            ),
            None => chat::call_with(key, "", tool, arguments(inside).collect(), cx),
        }
    }
}

/// The content of the element that starts the text, and what follows it. A reply may break off inside.
fn element<'a>(text: &'a str, tag: &str) -> (&'a str, &'a str) {
    let opened = text.split_once('>').map_or("", |(_, after)| after);
    let (inside, rest) = opened.split_once(&format!("</{tag}>")).unwrap_or((opened, ""));
    (inside.trim(), rest)
}

fn arguments(mut inside: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let name = between(inside, "<", ">")?;
        let value = &inside[inside.find('<')?..];
        let value = element(value, name);
        inside = value.1;
        Some((name, value.0))
    })
}

/// What the user typed when allowing or denying a tool.
fn feedback(key: Key, result: &str, cx: &mut Context) {
    let user_text = between(result, "feedback:\n<feedback>", "</feedback>")
        .filter(|_| result.contains("The user "));
    cx.add_message(key.part("feedback"), Kind::User, user_text.unwrap_or_default().trim());
}

fn user_text(key: Key, text: &str, cx: &mut Context) {
    let start = text.trim_start();
    let answered = start
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] Result:"))
        .filter(|(heading, _)| !heading.starts_with(char::is_uppercase));
    let tool = answered.map(|(heading, _)| heading.split(' ').next().unwrap_or_default());
    let starts = |tag: &&str| start.lines().take(4).any(|line| opens(line, tag));
    let is_message_tool =
        tool.is_some_and(|tool| MESSAGE_TOOLS.iter().any(|(name, _)| *name == tool));
    match (tool, answered) {
        _ if USER_TEXT_TAGS.iter().any(starts) && (tool.is_none() || is_message_tool) => {
            chat::prompt(key, text, &[], USER_TEXT_TAGS, cx)
        }
        _ if is_message_tool => cx.add_message(key, Kind::Injected, text),
        (Some(tool), Some((_, output))) => {
            let failed = output.trim_start().starts_with("The tool execution failed");
            cx.session.calls.name_oldest_waiting(tool);
            chat::result(
                key,
                tool,
                output.trim_start().into(),
                Outcome::default().or_failed(failed),
                cx,
            );
            feedback(key, output, cx);
        }
        _ if INSTRUCTIONS.iter().any(|opening| start.starts_with(opening)) => {
            let facts = &mut cx.session.facts;
            facts.cwd = facts
                .cwd
                .take()
                .or_else(|| path(between(text, "# Current Working Directory (", ") Files")?));
            cx.add_message(key, Kind::Injected, text);
        }
        _ => chat::prompt(key, text, &["environment_details"], &[], cx),
    }
}
