//! How Cursor's tool calls ended, and what a person answered to them.

use crate::context::Context;
use crate::json::Json;
use crate::{Key, Outcome, chat};

const ANSWERS_HEADING: &str = "User questions responses:";
/// What Cursor gives as the reason when the person gave none.
const STOCK_REASONS: &[&str] = &["user rejected", "user skipped", "user chose", "user cancelled"];

/// Adds a result as the model was given it. A command's starts with its exit code.
pub fn add(key: Key, id: &str, text: String, outcome: Outcome, cx: &mut Context) {
    let call = cx.session.calls.find(id).cloned();
    let stated = text.lines().next().and_then(|line| line.strip_prefix("Exit code: "));
    let stated = stated.filter(|_| call.as_ref().is_some_and(|call| call.is_command));
    let outcome = outcome.or(Outcome::of_exit(stated.and_then(|code| code.trim().parse().ok())));
    let question = call.filter(|call| is_question(call.tool()));
    let answers = question.as_ref().and_then(|_| text.strip_prefix(ANSWERS_HEADING)).map(answers);
    chat::result(key, id, text, outcome, cx);
    if let (Some(question), Some(answers)) = (question, answers) {
        cx.add_answer(key, question.tool(), &answers);
    }
}

pub fn add_rejection(result: Key, tool: &str, reason: Json, cx: &mut Context) {
    let reason = reason.text();
    if !STOCK_REASONS.iter().any(|stock| reason.to_lowercase().starts_with(stock)) {
        cx.add_answer(result, tool, &reason);
    }
}

pub fn is_question(tool: &str) -> bool {
    matches!(tool, "AskQuestion" | "ask_question")
}

/// Each answer follows `Question ID: `, as the chosen options, as typed words, or as both.
fn answers(listed: &str) -> String {
    let answers = listed.split("\nQuestion ").filter_map(|entry| entry.split_once(": "));
    let words = answers.map(|(_, answer)| match answer.strip_prefix("Selected option(s) ") {
        Some(chosen) => chosen.replacen(", freeform: ", "\n", 1),
        None => answer.into(),
    });
    words.filter(|words| words.trim() != "No answer provided").collect::<Vec<_>>().join("\n")
}
