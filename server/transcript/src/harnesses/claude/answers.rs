//! What a person typed that Claude Code hands to the model as a tool's result.

use crate::json::Json;
use crate::text::push_line;

const QUESTION_TOOL: &str = "AskUserQuestion";
/// How an error starts when the call was refused or stopped, and did not fail by itself.
const REFUSALS: &[&str] = &[
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
    "Permission for this tool use was denied",
    "Permission to use ",
    INTERRUPTION,
    "<tool_use_error>Sibling tool call errored",
    "<tool_use_error>Cancelled: parallel tool call",
];
pub const INTERRUPTION: &str = "[Request interrupted by";
/// Each note is compared with all the answers, so a crafted record must not have many.
const MAX_NOTES: usize = 64;
const WORDS_FOLLOW: &str = "the user said:";
const MEMORY_NOTE: &str = "\n\nNote: The user's next message may contain a correction";
/// Claude Code writes this in the person's place when they want to talk about a question first.
const CLARIFICATION: &str = "The user wants to clarify these questions.";
/// What may follow an answer in the text that the model is given.
const ANSWER_ENDINGS: &[&str] = &[
    "\", \"",
    "\" user notes: ",
    "\" selected preview:",
    "\". You can now continue",
    "\". Read the answers",
];

/// Whether the text of an error says that the call was refused or stopped.
pub fn is_refusal(error: &str) -> bool {
    let interrupted_command = error.split_once('\n').is_some_and(|(status, rest)| {
        status.starts_with("Exit code") && rest.starts_with(INTERRUPTION)
    });
    interrupted_command || REFUSALS.iter().any(|start| error.starts_with(start))
}

/// What the person typed with a refusal.
pub fn reason(error: &str) -> String {
    let Some((notice, words)) = error.split_once(WORDS_FOLLOW) else { return String::new() };
    // A later line is a command's own, and so is the name of a call that was cancelled.
    if notice.contains('\n') || notice.starts_with('<') || notice.starts_with("Permission to") {
        return String::new();
    }
    let words = words.rsplit_once(MEMORY_NOTE).map_or(words, |(words, _)| words).trim();
    if !words.starts_with(CLARIFICATION) {
        return words.into();
    }
    let answers = words.lines().filter_map(|line| {
        line.strip_prefix("  Answer: ").or_else(|| line.strip_prefix("  User notes: "))
    });
    answers.collect::<Vec<_>>().join("\n")
}

/// The person's answers, one to a line, if this is the result of a question.
pub fn to_questions(tool: &str, details: Json, text: &str) -> String {
    let mut words = String::new();
    if tool != QUESTION_TOOL {
        return words;
    }
    if !details.get("answers").is_object() {
        // Some records have only the text, which quotes `"question"="answer"`.
        for rest in text.split("\"=\"").skip(1) {
            let end = ANSWER_ENDINGS.iter().filter_map(|ending| rest.find(ending)).min();
            push_line(&mut words, &rest[..end.or(rest.rfind('"')).unwrap_or(rest.len())]);
        }
        return words;
    }
    let answers = details.get("answers").fields().flat_map(|(_, answer)| answer.items());
    answers.for_each(|answer| push_line(&mut words, answer.text().trim()));
    let notes = details.get("annotations").fields().map(|(_, note)| note.get("notes"));
    for note in notes.chain([details.get("response")]).take(MAX_NOTES).map(Json::text) {
        // An answer in the person's own words is repeated as a note.
        if !words.contains(note.trim()) {
            push_line(&mut words, note.trim());
        }
    }
    words
}
