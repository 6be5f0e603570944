//! Antigravity. Its calls have no ids: call I of step N is answered by step N + 1 + I.

use rookery_protocol::Kind;
use serde_json::Value;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::text::label;
use crate::tool::{content_text, value_text};
use crate::{Facts, Key, Outcome, chat, exit_status};

/// The lines that come before what a tool says.
const TIME_LINES: &[&str] = &["Created At: ", "Completed At: "];

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("created_at").time());
    let name = record.get("type").name();
    let step = record.get("step_index");
    let text = content_text(record.get("content"));
    let key = cx.key("step", step, record.get("content"));
    let status = record.get("status").name();
    match name {
        "USER_INPUT" if record.get("source").name() == "USER_EXPLICIT" => {
            chat::prompt(key, &text, &["ADDITIONAL_METADATA"], &["USER_REQUEST"], cx)
        }
        "PLANNER_RESPONSE" => {
            cx.add_message(key.part("thinking"), Kind::Thinking, record.get("thinking").text());
            cx.add_message(key, Kind::Assistant, text);
            cx.set_model(record.get("model"));
            if record.get("output_tokens").exists() {
                // A step that is written again, with more of its text, is still one reply.
                let reply = Key::of(&[step.raw(), record.get("created_at").raw()]);
                let names = ["input_tokens", "output_tokens", "cache_read_tokens", ""];
                cx.add_usage(cx.within_session(reply), record, names);
            }
            for (index, call) in record.get("tool_calls").items().enumerate() {
                let answering_step = (step.count() + 1 + index as u64).to_string();
                let tool = call.get("name").name();
                let arguments = decoded(call.get("args"));
                chat::call_with(key.part("call").nth(index), &answering_step, tool, arguments, cx);
            }
        }
        _ if cx.session.calls.find(step.name()).is_some() => {
            let text = if text.is_empty() { value_text(record.get("error")) } else { text };
            if matches!(status, "DONE" | "ERROR" | "CANCELED" | "CANCELLED") {
                result(key, record, text, cx);
            }
        }
        "CHECKPOINT" | "ERROR_MESSAGE" => cx.add_message(key, Kind::System, text),
        // Whatever else a step tells the model is the harness's.
        _ if step.exists() => cx.add_message(key, Kind::Injected, text),
        _ => cx.count_unknown(&[name]),
    }
}

fn result(key: Key, record: Json, text: String, cx: &mut Context) {
    let step = record.get("step_index").name();
    let status = record.get("status").name();
    let tool = chat::tool_name(step, cx);
    let is_time = |line: &str| TIME_LINES.iter().any(|start| line.starts_with(start));
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !is_time(line));
    let exit_code = match first.filter(|_| tool == "run_command") {
        Some("The command completed successfully.") => Some(0),
        line => line.and_then(exit_status::in_line),
    };
    let is_denied = status == "ERROR"
        && exit_code.is_none()
        && [&*text, &record.get("error").text()]
            .iter()
            .any(|said| said.to_lowercase().contains("user denied permission"));
    let outcome = Outcome::of_exit(record.get("exit_code").number().or(exit_code))
        .or_failed(status == "ERROR")
        .or_declined(is_denied || status.starts_with("CANCEL"));
    let is_answered = tool == "ask_question" && status == "DONE";
    let answers = if is_answered { chat::labelled_answers(&text, answer) } else { String::new() };
    chat::result(key, step, text, outcome, cx);
    cx.add_answer(key, &tool, &answers);
}

/// The rest of a line such as `A1: Blue`.
fn answer(line: &str) -> Option<&str> {
    let (number, rest) = line.strip_prefix('A')?.split_once(": ")?;
    number.parse::<u8>().is_ok().then_some(rest)
}

/// The shorter transcript holds each argument as JSON inside a string.
fn decoded(arguments: Json) -> Value {
    let is_encoded = arguments.fields().any(|(_, argument)| argument.text().starts_with('"'))
        && arguments.fields().all(|(_, argument)| {
            argument
                .text()
                .starts_with(|first: char| "\"[{tfn-".contains(first) || first.is_ascii_digit())
        });
    let value = |given: Json| {
        let inner = serde_json::from_str::<Value>(&given.text()).ok().filter(|_| is_encoded);
        inner
            .or_else(|| serde_json::from_slice::<Value>(given.raw()).ok())
            .unwrap_or_else(|| value_text(given).into())
    };
    arguments.fields().map(|(name, given)| (name.text(), value(given))).collect()
}

pub fn metadata(bytes: &[u8]) -> Facts {
    let title = Document::prefix(bytes)
        .ok()
        .and_then(|document| label(&document.root().get("title").text()));
    Facts { title, ..Facts::default() }
}
