//! One bubble of the Cursor editor: a prompt, a reply, a thought, or a call with its result.

use rookery_protocol::Kind;

use super::results;
use crate::context::Context;
use crate::json::{Document, Json};
use crate::tool::value_text;
use crate::{Key, Outcome, Reply, Tokens, chat};

/// The place of each further message in the series that starts at its bubble's key.
const THOUGHT: usize = 1;
const CALL: usize = 2;
const RESULT: usize = 3;
/// A shorter id is only a position in its chat.
const UUID_BYTES: usize = 36;

pub fn read(key: Key, id: &str, bubble: Json, cx: &mut Context) {
    cx.set_time(bubble.get("createdAt").time());
    cx.set_model(bubble.get("modelInfo").get("modelName"));
    cx.add_message(key.nth(THOUGHT), Kind::Thinking, bubble.get("thinking").get("text").text());
    let kind = match bubble.get("type").name() {
        "1" if bubble.get("isSimulated").is_true() => Kind::Injected,
        "1" => Kind::User,
        _ => Kind::Assistant,
    };
    cx.add_message(key, kind, bubble.get("text").text());
    let tool = bubble.get("toolFormerData");
    if tool.get("name").exists() {
        let arguments = tool.get("params").or(tool.get("rawArgs"));
        chat::call(key.nth(CALL), &key.0.to_string(), tool.get("name").name(), arguments, cx);
        result(key, bubble, cx);
    }
    reply(key, id.len() >= UUID_BYTES, bubble, cx);
    if bubble.get("isUnlisted").is_true() {
        (0..=RESULT).for_each(|part| cx.withdraw(key.nth(part)));
        cx.withdraw(key.nth(RESULT).part("answer"));
    }
}

fn result(key: Key, bubble: Json, cx: &mut Context) {
    let tool = bubble.get("toolFormerData");
    let status = tool.get("status").name();
    if !matches!(status, "completed" | "error" | "cancelled") {
        return;
    }
    let encoded = Some(tool.get("result").text()).filter(|result| !result.is_empty());
    let encoded = encoded.unwrap_or_else(|| tool.get("error").text());
    let decoded = Document::embedded(&encoded);
    let result = decoded.as_ref().map(Document::root);
    let text = result.map_or(encoded.to_string(), value_text);
    let result = result.unwrap_or_default();
    let is_rejected = result.get("rejected").is_true() || bubble.get("isRejected").is_true();
    let outcome = Outcome::of_exit(result.get("exitCodeV2").or(result.get("exitCode")).number())
        .or_failed(status == "error" || bubble.get("isError").is_true())
        .or_declined(status == "cancelled" || is_rejected);
    results::add(key.nth(RESULT), &key.0.to_string(), text, outcome, cx);
    if results::is_question(tool.get("name").name()) {
        cx.add_answer(key.nth(RESULT), tool.get("name").name(), &answers(tool, result));
    }
}

/// The labels of the options that the person chose, and what they typed.
fn answers(tool: Json, result: Json) -> String {
    let encoded = tool.get("params").or(tool.get("rawArgs")).text();
    let decoded = Document::embedded(&encoded);
    let questions = decoded.as_ref().map(Document::root).unwrap_or_default().get("questions");
    let mut words = Vec::new();
    for answer in result.get("answers").items() {
        let question = with_id(questions, answer.get("questionId"));
        for chosen in answer.get("selectedOptionIds").items() {
            // The option that opens the text box has an id such as `__freeform_other__`.
            if !chosen.name().starts_with("__") {
                words.push(with_id(question.get("options"), chosen).get("label").or(chosen).text());
            }
        }
        words.push(answer.get("freeformText").text());
    }
    words.retain(|text| !text.trim().is_empty());
    words.join("\n")
}

fn with_id<'a>(list: Json<'a>, id: Json) -> Json<'a> {
    list.items().find(|item| item.get("id").raw() == id.raw()).unwrap_or_default()
}

/// A duplicated chat keeps its bubbles' ids, and their tokens were spent only once.
fn reply(key: Key, is_unique: bool, bubble: Json, cx: &mut Context) {
    let tokens = Tokens::read(bubble.get("tokenCount"), ["inputTokens", "outputTokens", "", ""]);
    if tokens != Tokens::default() {
        let key = if is_unique { key } else { cx.within_session(key) };
        let reply = cx.reply(key, tokens);
        let model = reply.model.clone().filter(|model| model != super::AUTOMATIC_MODEL);
        cx.push_reply(Reply { model, ..reply });
    }
}
