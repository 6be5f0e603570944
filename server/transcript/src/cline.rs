//! Cline. It gives tool results and its own instructions to the model as the user's text.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::injected::opens;
use crate::json::Json;
use crate::text::{between, path};
use crate::tool::content_text;
use crate::{Key, Outcome, Tokens, chat, rows};

const TYPED: &[&str] = &["task", "feedback", "answer", "user_message", "user_input"];
const INSTRUCTIONS: &[&str] = &[
    "<environment_details>",
    "<explicit_instructions",
    "# task_progress",
    "# TODO LIST",
    "[TASK RESUMPTION]",
    "[ERROR] ",
    "The user has provided feedback",
];
/// Tools by which the model speaks to its person, with the argument that holds the words.
const SPEAKING: &[(&str, &str)] = &[
    ("attempt_completion", "result"),
    ("ask_followup_question", "question"),
    ("plan_mode_respond", "response"),
];

/// Without native tool calls, the model writes these as elements in its text.
const WRITTEN_TOOLS: &[&str] = &[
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
    cx.note_model(model.get("modelId").or(model.get("id")));
    let role = message.get("role").name();
    let mut blocks = message.get("content").items().enumerate();
    while let Some((index, block)) = blocks.next() {
        let key = key.nth(index);
        let tool = block.get("name").name();
        let text = block.get("text").or(block).text();
        let answer = content_text(block.get("content"));
        match SPEAKING.iter().find(|it| it.0 == tool) {
            Some((_, words)) => cx.say(key, Kind::Assistant, block.get("input").get(words).text()),
            None if role == "assistant" && block.get("type").name() == "text" => {
                reply(key, &text, cx)
            }
            // The result itself is the next block.
            None if text.trim_end().ends_with("] Result:") => {
                let output = blocks.next().map(|(_, next)| content_text(next)).unwrap_or_default();
                typed(key, &format!("{text}\n{output}"), cx)
            }
            None if SPEAKING
                .iter()
                .any(|it| answer.strip_prefix('[').is_some_and(|rest| rest.starts_with(it.0))) =>
            {
                typed(key, &answer, cx)
            }
            None => {
                chat::blocks(key, role, block, typed, cx);
                feedback(key, &answer, cx);
            }
        }
    }
    let metrics = message.get("metrics");
    if metrics.get("tokens").exists() {
        cx.reply(
            cx.own(key),
            Tokens::read(metrics.get("tokens"), ["prompt", "completion", "cached", ""]),
        );
    } else if metrics.exists() {
        cx.reply(
            cx.own(key),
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
            let tool = WRITTEN_TOOLS.iter().find(|tool| opens(&text[at..], tool))?;
            (at == 0 || text[..at].ends_with('\n')).then_some((at, *tool))
        });
        let Some((at, tool)) = opening else { return cx.say(key, Kind::Assistant, text.trim()) };
        cx.say(key.part("words"), Kind::Assistant, text[..at].trim());
        let (inside, rest) = element(&text[at..], tool);
        text = rest;
        match SPEAKING.iter().find(|it| it.0 == tool) {
            _ if tool == "thinking" => cx.say(key, Kind::Thinking, inside),
            Some((_, words)) => cx.say(
                key,
                Kind::Assistant,
                arguments(inside).find(|it| it.0 == *words).map_or(inside, |it| it.1),
            ),
            None => chat::call_with(key, "", tool, arguments(inside).collect(), cx),
        }
    }
}

/// The content of the element that starts the text, and what follows it. A reply may break off inside.
fn element<'a>(text: &'a str, tag: &str) -> (&'a str, &'a str) {
    let opened = text.split_once('>').map_or("", |it| it.1);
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

/// What its person typed in allowing or denying a tool.
fn feedback(key: Key, result: &str, cx: &mut Context) {
    let typed = between(result, "feedback:\n<feedback>", "</feedback>")
        .filter(|_| result.contains("The user "));
    cx.say(key.part("feedback"), Kind::User, typed.unwrap_or_default().trim());
}

fn typed(key: Key, text: &str, cx: &mut Context) {
    let start = text.trim_start();
    let answered = start
        .strip_prefix('[')
        .and_then(|it| it.split_once("] Result:"))
        .filter(|it| !it.0.starts_with(char::is_uppercase));
    let tool = answered.map(|it| it.0.split(' ').next().unwrap_or_default());
    let starts = |tag: &&str| start.lines().take(4).any(|line| opens(line, tag));
    let is_speaking = tool.is_some_and(|tool| SPEAKING.iter().any(|it| it.0 == tool));
    match (tool, answered) {
        _ if TYPED.iter().any(starts) && (tool.is_none() || is_speaking) => {
            chat::prompt(key, text, &[], TYPED, cx)
        }
        _ if is_speaking => cx.say(key, Kind::Injected, text),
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
        _ if INSTRUCTIONS.iter().any(|it| start.starts_with(it)) => {
            let facts = &mut cx.session.facts;
            facts.cwd = facts
                .cwd
                .take()
                .or_else(|| path(between(text, "# Current Working Directory (", ") Files")?));
            cx.say(key, Kind::Injected, text);
        }
        _ => chat::prompt(key, text, &["environment_details"], &[], cx),
    }
}
