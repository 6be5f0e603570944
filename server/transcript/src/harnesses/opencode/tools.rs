//! opencode's tool parts, each of which holds a call and its result.

use rookery_protocol::Kind;

use super::{error_text, parts};
use crate::changes::AppliedEdit;
use crate::context::Context;
use crate::injected::SplitText;
use crate::json::Json;
use crate::text::{label, push_line};
use crate::tool::{ToolInput, content_text, multiline_strings};
use crate::{Effect, Key, Outcome, chat};

const SUBAGENT_TOOLS: &[&str] = &["task", "subagent"];
const DECLINED: &[&str] =
    &["The user rejected permission", "The user dismissed this question", "Tool execution aborted"];
const BEFORE_FEEDBACK: &str =
    "The user rejected permission to use this specific tool call with the following feedback: ";

pub fn read(key: Key, part: Json, cx: &mut Context) {
    let tool = part.get("tool").or(part.get("name")).name();
    let state = part.get("state");
    let status = state.get("status").name();
    if matches!(status, "pending" | "streaming") {
        // The arguments have not all arrived.
        return;
    }
    let input = input(tool, state.get("input"), cx.session.facts.cwd.as_deref());
    let call = cx.add_call(key, tool, input);
    if status == "running" {
        return;
    }
    let time = state.get("time").or(part.get("time"));
    cx.time = time.get("end").or(time.get("completed")).time().or(cx.time);
    let details = state.get("metadata").or(state.get("structured"));
    let mut parts = SplitText::default();
    parts.add(&output(state, details), &["system-reminder"]);
    // Only the tools of MCP servers have a prefix.
    if tool.contains('_') {
        let hidden = multiline_strings(&parts.own);
        push_line(&mut parts.own, &hidden);
    }
    let error = error_text(state.get("error"));
    // Some releases record the error's class before its message.
    let error = error.strip_prefix("Error: ").unwrap_or(&error);
    let outcome = outcome(status, error, details, &parts.own);
    let result = cx.add_result(key.part("result"), Some(&call), parts.own, outcome);
    result.applied = AppliedEdit::of_diff(&details.get("diff").text());
    let file = details.get("outputPath").or(state.get("outputPaths")).items().next();
    result.spill = file.and_then(|path| label(path.text().rsplit(['/', '\\']).next()?));
    if SUBAGENT_TOOLS.contains(&tool) {
        let child = label(details.get("sessionId").or(details.get("sessionID")).name());
        result.effects.extend(child.map(|session_id| Effect::Spawned { session_id }));
    }
    let mut words = error.strip_prefix(BEFORE_FEEDBACK).unwrap_or_default().to_owned();
    if tool == "question" {
        let answers = details.get("answers").items().flat_map(Json::items);
        answers.for_each(|answer| push_line(&mut words, &answer.text()));
    }
    cx.add_answer(key.part("result"), tool, &words);
    cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
}

fn outcome(status: &str, error: &str, details: Json, output: &str) -> Outcome {
    let exit_code = details.get("exit").number();
    // A command that was cut short has no status, and an element after its output says why.
    let is_cut_short = exit_code.is_none() && output.trim_end().ends_with("metadata>");
    let reason = output.trim_end().lines().nth_back(1).filter(|_| is_cut_short).unwrap_or_default();
    Outcome::of_exit(exit_code)
        .or_failed(status == "error" || reason.contains("terminated command after exceeding"))
        .or_declined(reason == "User aborted the command")
        .or_declined(DECLINED.iter().any(|start| error.starts_with(start)))
}

/// A command that the person ran from the prompt.
pub fn typed_command(key: Key, message: Json, cx: &mut Context) {
    chat::typed_command(key, &message.get("command").text(), cx);
    let call = cx.add_call(key, "shell", ToolInput::shell(message.get("command")));
    let output = message.get("output");
    if output.exists() && message.get("status").name() != "running" {
        let text = content_text(output.get("output").or(output));
        let outcome = Outcome::of_exit(message.get("exit").number());
        cx.add_result(key.part("result"), Some(&call), text, outcome);
    }
}

fn input(tool: &str, arguments: Json, cwd: Option<&str>) -> ToolInput {
    match tool {
        "bash" | "shell" => ToolInput::command_with_options(arguments),
        "edit" | "multiedit" | "write" => {
            let names = [["filePath", "path"], ["oldString", "old"], ["newString", "content"]];
            ToolInput::file_change(arguments, names, cwd)
        }
        "apply_patch" | "patch" => {
            let mut input = ToolInput::plain(tool, arguments.get("patchText").or(arguments));
            input.add_patched_files(cwd);
            input
        }
        _ => ToolInput::plain(tool, arguments),
    }
}

fn output(state: Json, details: Json) -> String {
    // An interrupted command has only the preview of what it had printed.
    let printed = state.get("output").or(state.get("content")).or(details.get("output"));
    let mut text = String::new();
    for block in printed.items().chain(state.get("attachments").items()) {
        let is_file = block.get("mime").exists();
        push_line(&mut text, &if is_file { parts::attachment(block) } else { content_text(block) });
    }
    push_line(&mut text, &error_text(state.get("error")));
    text
}
