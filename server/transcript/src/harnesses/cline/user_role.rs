//! What Cline gives the model in the user's role: prompts, results and its own instructions.

use rookery_protocol::Kind;

use super::spoken_argument;
use crate::context::Context;
use crate::injected::{SplitText, opens};
use crate::json::{Document, Json};
use crate::text::{between, push_line};
use crate::tool::content_text;
use crate::{Key, Outcome, chat, exit_status};

const USER_TEXT_TAGS: &[&str] = &["task", "feedback", "answer", "user_message", "user_input"];
const ENVIRONMENT: &str = "<environment_details>";
const INSTRUCTIONS: &[&str] = &[
    ENVIRONMENT,
    "<explicit_instructions",
    "<hook_context",
    "# task_progress",
    "# TODO LIST",
    "[TASK RESUMPTION]",
    "[ERROR] ",
    "[NOTE] Some previous conversation history",
    "[Continue assisting the user!]",
    "The user has provided feedback",
    "The user approved switching to act mode.",
    "Warning: this is a legacy conversation",
];
/// Instructions that can go on to quote what was typed.
const PREAMBLES: &[&str] = &["<explicit_instructions", "[TASK RESUMPTION]"];
/// What the CLI sends as if it had been typed.
const CONTINUATIONS: &[&str] = &["[TASK RESUMPTION]", "The user approved switching to act mode."];
const MAX_SLASH_COMMANDS: usize = 8;
/// In the metadata of a message that the harness wrote.
const SUMMARY_KINDS: &[&str] = &["compaction_summary", "auto_compaction", "manual_compaction"];
const NOTICE_KINDS: &[&str] = &[
    "compaction_budget_emergency",
    "completion_reminder",
    "loop_detection_notice",
    "mistake_stop_notice",
    "recovery_notice",
];
const DECLINED: &[&str] = &[
    "The user denied this ",
    "User denied the tool execution",
    "Tool execution was cancelled because the user",
    "Skipping tool due to user rejecting",
    "Command was cancelled by the user",
];
const FAILED: &[&str] = &["The tool execution failed", "Command terminated by signal"];

/// Whose a text is when no tag marks it as typed.
pub fn author_of_untagged_text(message: Json) -> Kind {
    let metadata = message.get("metadata");
    let kind = metadata.get("kind").name();
    // The extension, which describes the environment with every message, tags all that was typed.
    let is_environment =
        |block: Json| block.get("text").raw().starts_with(b"\"<environment_details>");
    if SUMMARY_KINDS.contains(&kind) {
        Kind::System
    } else if NOTICE_KINDS.contains(&kind)
        || metadata.get("userRunSpan").number() == Some(0)
        || matches!(metadata.get("displayRole").name(), "system" | "status")
        || message.get("content").items().any(is_environment)
    {
        Kind::Injected
    } else {
        Kind::User
    }
}

pub fn text(key: Key, text: &str, untagged: Kind, cx: &mut Context) {
    let start = text.trim_start();
    let answered = without_heading(start);
    let is_message_tool = answered.is_some_and(|(tool, _)| spoken_argument(tool).is_some());
    // Further down, a tag is more likely to be part of an attached file.
    let lines = if is_message_tool || starts_with_any(start, PREAMBLES) { usize::MAX } else { 4 };
    let is_tagged =
        start.lines().take(lines).any(|line| USER_TEXT_TAGS.iter().any(|tag| opens(line, tag)));
    match answered {
        Some((tool, output)) if !is_message_tool => {
            cx.session.calls.name_oldest_waiting(tool);
            let outcome = outcome(tool, output);
            chat::result(key, tool, output.into(), outcome, cx);
            cx.add_message(key.part("feedback"), Kind::User, feedback(output).unwrap_or_default());
        }
        _ if is_tagged && untagged != Kind::System => {
            prompt(key, chat::split_prompt(text, &[], USER_TEXT_TAGS), cx)
        }
        _ if is_message_tool || starts_with_any(start, INSTRUCTIONS) => {
            let directory = between(text, "# Current Working Directory (", ") Files");
            cx.session.facts.enter(directory.unwrap_or_default());
            cx.add_message(key, Kind::Injected, text);
        }
        _ if untagged == Kind::User => {
            prompt(key, chat::split_prompt(text, &["environment_details"], &[]), cx)
        }
        _ => cx.add_message(key, untagged, text),
    }
}

/// The CLI puts its notices and a slash command's instructions inside the tag for what was typed.
fn prompt(key: Key, outer: SplitText, cx: &mut Context) {
    let mut parts = SplitText { injected: outer.injected, ..SplitText::default() };
    parts.add(&outer.own, &["mode_notice"]);
    for _ in 0..MAX_SLASH_COMMANDS {
        if let Some((before, rest)) = parts.own.split_once("<user_command slash=\"")
            && let Some((name, rest)) = rest.split_once("\">")
            && let Some((instructions, after)) = rest.split_once("</user_command>")
        {
            push_line(&mut parts.injected, instructions);
            parts.own = format!("{before}/{name}{after}");
        }
    }
    let is_continuation = starts_with_any(&parts.own, CONTINUATIONS);
    cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
    cx.add_message(key, if is_continuation { Kind::Injected } else { Kind::User }, parts.own);
}

pub fn result_block(key: Key, block: Json, cx: &mut Context) {
    let content = block.get("content");
    let shown = content_text(content);
    let answered = without_heading(&shown);
    if answered.is_some_and(|(tool, _)| spoken_argument(tool).is_some()) {
        return text(key, &shown, Kind::Injected, cx);
    }
    let id = block.get("tool_use_id").name();
    let tool = match chat::tool_name(id, cx) {
        unknown if unknown.is_empty() => block.get("name").name().to_owned(),
        tool => tool,
    };
    // The CLI's tools give structured results, which some releases store as a string.
    let decoded = Document::embedded(&shown)
        .filter(|_| tool == "run_commands" || block.get("is_error").is_true());
    let content = decoded.as_ref().map_or(content, Document::root);
    let error = content.get("error").text();
    let output =
        if error.is_empty() { answered.map_or(&*shown, |halves| halves.1) } else { &error };
    let outcome = match tool.as_str() {
        "run_commands" => outcome(&tool, output).or(outcome_of_commands(content)),
        _ => outcome(&tool, output),
    };
    chat::block_result(key, block, outcome, cx);
    cx.add_message(key.part("feedback"), Kind::User, feedback(output).unwrap_or_default());
    let asks = matches!(&*tool, "ask_question" | "ask_followup_question");
    if asks && outcome.succeeded() && !block.get("is_error").is_true() {
        cx.add_answer(key, &tool, &chat::split_prompt(output, &[], &["answer"]).own);
    } else if tool.is_empty() && ["answer", "user_message"].iter().any(|tag| opens(output, tag)) {
        cx.add_answer(
            key,
            "ask_followup_question",
            &chat::split_prompt(output, &[], USER_TEXT_TAGS).own,
        );
    }
}

/// The tool's name and its output, from a text such as `[read_file for 'a.rs'] Result: …`.
fn without_heading(text: &str) -> Option<(&str, &str)> {
    let (heading, output) = text.strip_prefix('[')?.split_once("] Result:")?;
    let tool = heading.split(' ').next().filter(|tool| !tool.starts_with(char::is_uppercase))?;
    Some((tool, output.trim_start()))
}

fn outcome(tool: &str, output: &str) -> Outcome {
    let is_denied = output.starts_with("Tool \"")
        && output.lines().next().is_some_and(|line| line.contains("\" was denied by user"));
    Outcome::of_exit(exit_status::at_start(output).filter(|_| tool == "execute_command"))
        .or_failed(starts_with_any(output, FAILED))
        .or_declined(is_denied || starts_with_any(output, DECLINED))
}

/// One call runs several commands, and the first that failed gives its status.
fn outcome_of_commands(results: Json) -> Outcome {
    match results.items().find(|result| result.get("success").is_false()) {
        Some(failed) => {
            let said = ["error", "result"].map(|name| failed.get(name).text());
            Outcome::of_exit(said.iter().find_map(|said| exit_status::at_start(said)))
                .or_failed(true)
        }
        None => Outcome::of_exit(
            results.items().any(|result| result.get("success").is_true()).then_some(0),
        ),
    }
}

/// What the user typed when allowing, denying or interrupting a tool. It opens or ends the result.
fn feedback(output: &str) -> Option<&str> {
    let (before, rest) = output.rsplit_once(":\n<feedback>")?;
    let (words, after) = rest.rsplit_once("</feedback>")?;
    let introduction = before.rsplit('\n').next()?;
    let is_in_place =
        after.trim().is_empty() || starts_with_any(output, &["The user ", "User denied"]);
    (is_in_place && introduction.contains("The user ")).then(|| words.trim())
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}
