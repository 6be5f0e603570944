//! Antigravity. Its calls have no ids: call I of step N is answered by step N + 1 + I.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::{Document, Json};
use crate::text::label;
use crate::tool::{content_text, value_text};
use crate::{Facts, Outcome, chat};

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("created_at").time());
    let (name, step, text) =
        (record.get("type").name(), record.get("step_index"), content_text(record.get("content")));
    let (key, status) = (cx.key("step", step, record.get("content")), record.get("status").name());
    match name {
        "USER_INPUT" if record.get("source").name() == "USER_EXPLICIT" => {
            chat::prompt(key, &text, &["ADDITIONAL_METADATA"], &["USER_REQUEST"], cx)
        }
        "PLANNER_RESPONSE" => {
            cx.say(key.part("thinking"), Kind::Thinking, record.get("thinking").text());
            cx.say(key, Kind::Assistant, text);
            for (index, call) in record.get("tool_calls").items().enumerate() {
                let answering_step = (step.count() + 1 + index as u64).to_string();
                chat::call(
                    key.part("call").nth(index),
                    &answering_step,
                    call.get("name").name(),
                    call.get("args"),
                    cx,
                );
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
        "CHECKPOINT" | "ERROR_MESSAGE" => cx.say(key, Kind::System, text),
        // Whatever else a step tells the model is the harness's.
        _ if step.exists() => cx.say(key, Kind::Injected, text),
        _ => cx.unknown(&[name]),
    }
}

pub fn metadata(bytes: &[u8]) -> Facts {
    let title = Document::prefix(bytes).ok().and_then(|it| label(&it.root().get("title").text()));
    Facts { title, ..Facts::default() }
}
