//! What a person typed that Codex wraps in a form of its own.

use crate::json::Document;
use crate::text::{between, push_line};

pub const QUESTION_TOOL: &str = "request_user_input";
const NOTE_PREFIX: &str = "user_note: ";
/// The option that Codex adds to every question, for an answer in the person's own words.
const OTHER_OPTION: &str = "None of the above";

/// The answers in the output of [`QUESTION_TOOL`], one to a line.
pub fn in_output(output: &str) -> String {
    let mut words = String::new();
    let Some(document) = Document::embedded(output) else { return words };
    for (_, question) in document.root().get("answers").fields() {
        let answers = question.get("answers");
        let is_alone = answers.items().nth(1).is_none();
        for answer in answers.items().map(|answer| answer.text()) {
            if is_alone || answer != OTHER_OPTION {
                push_line(&mut words, answer.strip_prefix(NOTE_PREFIX).unwrap_or(&answer));
            }
        }
    }
    words
}

/// The answers in a prompt that replies to questions which the agent did not wait for.
pub fn in_prompt(prompt: &str) -> Option<String> {
    let list = prompt.trim().strip_prefix("<send_user_message_question_reply>")?;
    let list = Document::embedded(list.strip_suffix("</send_user_message_question_reply>")?)?;
    let answers = list.root().items().flat_map(|reply| reply.get("answer").items());
    Some(answers.map(|answer| answer.text()).collect::<Vec<_>>().join("\n"))
}

/// A shell command that the person ran, as they typed it.
pub fn shell_escape(prompt: &str) -> Option<String> {
    let record = prompt.trim_start().strip_prefix("<user_shell_command>")?;
    Some(format!("!{}", between(record, "<command>", "</command>")?.trim()))
}
