//! Cline. It gives tool results and its own instructions to the model as the user's text.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::Json;
use crate::text::{between, path};
use crate::{Key, Outcome, Tokens, chat, rows};

const TYPED: &[&str] = &["task", "feedback", "answer", "user_message", "user_input"];
const INSTRUCTIONS: &[&str] = &[
    "<environment_details>",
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

pub fn read(record: Json, cx: &mut Context) {
    let Some((key, message)) = rows::row(record, cx) else { return };
    cx.set_time(message.get("ts").time());
    let model = message.get("modelInfo");
    cx.note_model(model.get("modelId").or(model.get("id")));
    for (index, block) in message.get("content").items().enumerate() {
        let (key, tool) = (key.nth(index), block.get("name").name());
        match SPEAKING.iter().find(|it| it.0 == tool) {
            Some((_, words)) => cx.say(key, Kind::Assistant, block.get("input").get(words).text()),
            None => chat::blocks(key, message.get("role").name(), block, typed, cx),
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

fn typed(key: Key, text: &str, cx: &mut Context) {
    let start = text.trim_start();
    let answered = start
        .strip_prefix('[')
        .and_then(|it| it.split_once("] Result:"))
        .filter(|it| !it.0.starts_with(char::is_uppercase));
    let tool = answered.map(|it| it.0.split(' ').next().unwrap_or_default());
    let opens =
        |tag: &&str| start.lines().take(4).any(|line| line.starts_with(&format!("<{tag}>")));
    let is_speaking = tool.is_some_and(|tool| SPEAKING.iter().any(|it| it.0 == tool));
    match (tool, answered) {
        _ if TYPED.iter().any(opens) && (tool.is_none() || is_speaking) => {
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
