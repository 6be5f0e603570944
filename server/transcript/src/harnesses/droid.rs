//! Factory Droid. Its tokens are only in a settings file, as totals.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::injected::opens;
use crate::json::{Document, Json};
use crate::text::{label, push_line};
use crate::tool::content_text;
use crate::{Facts, Key, Outcome, Tokens, chat, exit_status};

const CANCELLED: &[&str] =
    &["Tool execution cancelled by user", "Tool execution was cancelled by user"];
/// What Droid writes in the user's role when a turn is stopped.
const INTERRUPTIONS: &[&str] = &["Request cancelled by user", "Request interrupted by user"];

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("timestamp").time());
    let name = record.get("type").name();
    let message = record.get("message");
    match name {
        "session_start" => {
            cx.read_facts(record);
            cx.session.facts.parent = label(record.get("callingSessionId").name());
        }
        "message" => {
            let key = cx.key(name, record.get("id"), message);
            let user_text = match message.get("visibility").name() {
                "llm_only" => {
                    |key, text: &str, cx: &mut Context| cx.add_message(key, Kind::Injected, text)
                }
                "user_only" => {
                    |key, text: &str, cx: &mut Context| cx.add_message(key, Kind::System, text)
                }
                _ => user_text,
            };
            let role = message.get("role").name();
            for (index, block) in message.get("content").items().enumerate() {
                match block.get("type").name() {
                    "tool_result" => result(key.nth(index), block, cx),
                    _ => chat::blocks(key.nth(index), role, block, user_text, cx),
                }
            }
        }
        "compaction_state" => {
            let key = cx.key(name, record.get("id"), record);
            cx.add_message(key, Kind::System, record.get("summaryText").text());
        }
        "todo_state" | "session_end" | "agent_turn_outcome" => {}
        _ => cx.count_unknown(&[name]),
    }
}

fn user_text(key: Key, text: &str, cx: &mut Context) {
    let is_attached_file = text.starts_with("Contents of /") && text.contains(":\n");
    let is_notification =
        opens(text, "system-notification") && text.trim_end().ends_with("</system-notification>");
    if is_attached_file || is_notification {
        cx.add_message(key, Kind::Injected, text)
    } else if INTERRUPTIONS.contains(&text.trim()) {
        cx.add_message(key, Kind::System, text)
    } else {
        chat::plain_prompt(key, text, cx)
    }
}

fn result(key: Key, block: Json, cx: &mut Context) {
    let tool = chat::tool_name(block.get("tool_use_id").name(), cx);
    let text = content_text(block.get("content"));
    let error = text.strip_prefix("Error: ");
    let is_cancelled = CANCELLED.contains(&error.unwrap_or(&text).trim_end_matches(['.', '\n']));
    let exit_code = error.filter(|_| tool == "Execute").and_then(|_| exit_status::at_start(&text));
    chat::block_result(key, block, Outcome::of_exit(exit_code).or_declined(is_cancelled), cx);
    if tool == "AskUser" {
        // Each answer follows its question, which is numbered.
        let lines: Vec<_> = text.lines().collect();
        let answers = lines
            .split(|line| line.contains(". [question] ") || line.starts_with("[question] "))
            .map(|lines| {
                chat::labelled_answers(&lines.join("\n"), |line| line.strip_prefix("[answer] "))
            });
        let mut words = String::new();
        answers.for_each(|answer| push_line(&mut words, answer.trim()));
        cx.add_answer(key, &tool, &words);
    }
}

pub fn metadata(bytes: &[u8]) -> Facts {
    let Ok(document) = Document::prefix(bytes) else { return Facts::default() };
    let model = document.root().get("model");
    let usage = document.root().get("tokenUsage");
    let totals = usage.exists().then(|| {
        Tokens::read(
            usage,
            ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"],
        )
    });
    Facts { model: label(&model.text()), totals, ..Facts::default() }
}
