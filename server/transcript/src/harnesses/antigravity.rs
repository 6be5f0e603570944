//! Antigravity. Its calls have no ids: call I of step N is answered by step N + 1 + I.

use rookery_protocol::Kind;
use serde_json::Value;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::text::label;
use crate::tool::{content_text, value_text};
use crate::{Facts, Outcome, chat};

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
                cx.add_usage(
                    cx.within_session(key),
                    record,
                    ["input_tokens", "output_tokens", "cache_read_tokens", ""],
                );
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
            if matches!(status, "DONE" | "ERROR") {
                chat::result(
                    key,
                    step.name(),
                    text,
                    Outcome::default().or_failed(status == "ERROR"),
                    cx,
                );
            }
        }
        "CHECKPOINT" | "ERROR_MESSAGE" => cx.add_message(key, Kind::System, text),
        // Whatever else a step tells the model is the harness's.
        _ if step.exists() => cx.add_message(key, Kind::Injected, text),
        _ => cx.count_unknown(&[name]),
    }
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
