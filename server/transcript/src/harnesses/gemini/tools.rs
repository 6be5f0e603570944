//! Gemini CLI's tool calls. A result is recorded with its call, and again in the user's role.

use rookery_protocol::Kind;

use super::Occurrence;
use super::prompt::part_text;
use super::recent_messages::RecentMessages;
use crate::changes::AppliedEdit;
use crate::context::Context;
use crate::injected::SplitText;
use crate::json::{Document, Json};
use crate::text::{between, label, push_line};
use crate::tool::{ToolCallState, ToolInput, content_text, multiline_strings};
use crate::{Effect, Key, Outcome};

const SHELL: &str = "run_shell_command";
/// The lines that follow what a command printed.
const SHELL_TRAILERS: &[&str] =
    &["Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: "];

/// A reply's calls, from its account of them or else from the parts that the model is given.
pub fn calls(record: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let listed = record.get("toolCalls").or(record.get("content"));
    let calls = listed.items().map(|item| item.get("functionCall").or(item));
    calls.filter(|call| call.get("name").exists())
}

pub fn call_key(message: Key, index: usize) -> Key {
    message.part("call").nth(index)
}

pub fn call(
    key: Key,
    entry: Json,
    occurrence: Occurrence,
    recent: &mut RecentMessages,
    cx: &mut Context,
) {
    let id = entry.get("id").name();
    let tool = entry.get("name").name();
    let arguments = entry.get("args");
    if !recent.is_new(&format!("call {id}"), occurrence) {
        return;
    }
    let input = match tool {
        SHELL => ToolInput::command_with_options(arguments),
        "replace" | "write_file" => {
            let names = [["file_path", "path"], ["old_string", "old"], ["new_string", "content"]];
            ToolInput::file_change(arguments, names, cx.session.facts.cwd.as_deref())
        }
        _ => ToolInput::plain(tool, arguments),
    };
    let mut call = cx.add_call(key, tool, input);
    let failed = matches!(entry.get("status").name(), "error" | "cancelled");
    call.answered = failed || entry.get("result").exists();
    if call.answered {
        recent.is_new(&format!("result {id}"), occurrence);
        let mut text = String::new();
        for part in entry.get("result").items() {
            push_line(&mut text, &response_text(part.get("functionResponse")));
            push_line(&mut text, &part_text(part));
        }
        if text.is_empty() {
            text = entry.get("resultDisplay").text().into_owned();
        }
        let started = cx.time;
        cx.time = entry.get("timestamp").time().or(started);
        result(key, Some(&call), &text, failed, entry, cx);
        cx.time = started;
    }
    cx.session.calls.open(id, call);
}

/// A result in the user's role, which counts only if its call's entry did not hold it.
pub fn response(
    key: Key,
    response: Json,
    occurrence: Occurrence,
    recent: &mut RecentMessages,
    cx: &mut Context,
) {
    let id = response.get("id").name();
    let occurrence =
        if occurrence == Occurrence::First { Occurrence::Repeated } else { occurrence };
    if recent.is_new(&format!("result {id}"), occurrence) {
        let call = cx.session.calls.find(id).cloned();
        let failed = response.get("response").get("error").exists();
        let key = call.as_ref().map_or(key, |call| call.key);
        result(key, call.as_ref(), &response_text(response), failed, Json::default(), cx);
        cx.session.calls.answer(id, Outcome::default());
    }
}

fn response_text(response: Json) -> String {
    let body = response.get("response");
    let mut text = content_text(body.get("output"));
    push_line(&mut text, &content_text(body.get("error")));
    if text.is_empty() && !body.get("output").exists() {
        text = content_text(body.get("content").or(body));
    }
    text
}

fn result(
    call_key: Key,
    call: Option<&ToolCallState>,
    text: &str,
    failed: bool,
    entry: Json,
    cx: &mut Context,
) {
    let mut parts = SplitText::default();
    parts.add(text, &["hook_context"]);
    let spill = side_file(&parts.own);
    let mut text = without_envelope(&parts.own);
    let tool = call.map_or("", ToolCallState::tool);
    let mut exit_code = None;
    let mut was_killed = false;
    let is_stopped = tool == SHELL && text.starts_with("Command was cancelled by user");
    if tool == SHELL {
        was_killed = self::was_killed(&text);
        exit_code = self::exit_code(&text, failed || was_killed);
        // The label would hide a commit's banner, which has to start its line.
        text = match text.strip_prefix("Output: ") {
            Some(printed) => printed.to_owned(),
            None => text.replacen("\nOutput: ", "\nOutput:\n", 1),
        };
    } else if tool.starts_with("mcp_") {
        let hidden = multiline_strings(&text);
        push_line(&mut text, &hidden);
    }
    if spill.is_some() {
        // A resume deletes the side file, but what the person was shown is often whole.
        let shown = entry.get("resultDisplay").text();
        if shown.len() > text.len() {
            text = shown.into_owned();
        }
    }
    let subagent = label(entry.get("agentId").name());
    let is_declined = entry.get("status").name() == "cancelled"
        || failed && text.starts_with("[Operation Cancelled]")
        || is_stopped;
    let outcome =
        Outcome::of_exit(exit_code).or_failed(failed || was_killed).or_declined(is_declined);
    let words = answer(tool, &text).unwrap_or_default();
    let message = cx.add_result(call_key.part("result"), call, text, outcome);
    message.spill = spill;
    message.applied = AppliedEdit::of_display(entry.get("resultDisplay"));
    message.effects.extend(subagent.map(|session_id| Effect::Spawned { session_id }));
    cx.add_answer(call_key.part("result"), tool, &words);
    cx.add_message(call_key.part("injected"), Kind::Injected, parts.injected);
}

/// What the person answered to a question, or typed when turning down a plan.
fn answer(tool: &str, output: &str) -> Option<String> {
    match tool {
        "ask_user" => {
            let document = Document::embedded(output)?;
            let answers = document.root().get("answers").fields();
            Some(answers.map(|(_, answer)| answer.text()).collect::<Vec<_>>().join("\n"))
        }
        "exit_plan_mode" => {
            let rest = output.strip_prefix("Plan rejected. User feedback: ")?;
            Some(
                rest.rsplit_once("\n\nThe plan is stored at: ")
                    .map_or(rest, |halves| halves.0)
                    .into(),
            )
        }
        _ => None,
    }
}

fn without_envelope(text: &str) -> String {
    let inside = text.split_once("<untrusted_context>\n").and_then(|(before, rest)| {
        let (inside, after) = rest.rsplit_once("\n</untrusted_context>")?;
        let is_outermost = before.is_empty() || side_file(before).is_some();
        is_outermost.then(|| [before, inside, after.trim_end()].concat())
    });
    inside.unwrap_or_else(|| text.to_owned())
}

fn trailers(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().rev().take_while(|line| !line.starts_with("Output: "));
    let is_trailer = |line: &&str| SHELL_TRAILERS.iter().any(|start| line.starts_with(start));
    lines.skip_while(move |line| !is_trailer(line)).take_while(is_trailer)
}

/// Current releases state the status only if it is not zero.
fn exit_code(text: &str, failed: bool) -> Option<i32> {
    match trailers(text).find_map(|line| line.strip_prefix("Exit Code: ")) {
        Some(stated) => stated.trim().parse().ok(),
        None => (!failed && trailers(text).next().is_some()).then_some(0),
    }
}

fn was_killed(text: &str) -> bool {
    let signal = trailers(text).find_map(|line| line.strip_prefix("Signal: "));
    signal.is_some_and(|signal| !matches!(signal.trim(), "(none)" | "0"))
        || text.starts_with("Command was automatically cancelled because it exceeded the timeout")
}

/// The name of the file that holds an output which was too large.
fn side_file(text: &str) -> Option<String> {
    let notice = text.strip_prefix("Output too large.")?;
    label(between(notice, "For full output see: ", "\n")?.trim().rsplit(['/', '\\']).next()?)
}
