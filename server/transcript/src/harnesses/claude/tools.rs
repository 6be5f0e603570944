//! Claude Code's tool calls and results.

use rookery_protocol::Kind;

use super::{answers, background};
use crate::changes::AppliedEdit;
use crate::context::Context;
use crate::injected::SplitText;
use crate::json::Json;
use crate::text::{between, label, path, push_line};
use crate::tool::{ToolCallState, ToolInput, content_text, multiline_strings};
use crate::{Effect, Key, Outcome};

const SHELLS: &[&str] = &["Bash", "PowerShell"];
const EDITORS: &[&str] = &["Edit", "MultiEdit", "Write", "NotebookEdit"];
const SUBAGENT_TOOLS: &[&str] = &["Agent", "Task", "Skill", "Workflow"];

pub fn is_result(block: Json) -> bool {
    block.get("type").name().ends_with("tool_result")
}

/// A subagent's metadata knows the call that started it only by its id.
pub fn spawning_call_key(id: &str) -> Key {
    Key::of(&[b"spawning call", id.as_bytes()])
}

pub fn call(block_key: Key, block: Json, cx: &mut Context) {
    let id = block.get("id").name();
    let tool = block.get("name").name();
    let arguments = block.get("input");
    // Some gateways reuse call ids, so the record's own key is the safer one.
    let key = if SUBAGENT_TOOLS.contains(&tool) && !id.is_empty() {
        cx.session.keys.by_id(spawning_call_key(id), arguments)
    } else {
        block_key
    };
    let call = cx.add_call(key, tool, input(tool, arguments));
    cx.session.calls.open(id, call);
}

pub fn relayed_calls(record: Json, cx: &mut Context) {
    for block in record.get("message").get("content").items() {
        let tool = block.get("name").name();
        if SHELLS.contains(&tool) || EDITORS.contains(&tool) {
            let input = input(tool, block.get("input"));
            cx.add_subagent_call(block.get("id").name(), record.get("timestamp").time(), input);
        } else if is_result(block) {
            let details = record.get("toolUseResult");
            let text = content_text(block.get("content"));
            let outcome = outcome("", block, details, &text);
            let applied = AppliedEdit::of_claude("", details);
            cx.add_subagent_result(block.get("tool_use_id").name(), &text, outcome, applied);
        }
    }
}

fn input(tool: &str, arguments: Json) -> ToolInput {
    let file = arguments.get("file_path").or(arguments.get("notebook_path"));
    if SHELLS.contains(&tool) && arguments.is_object() {
        ToolInput::command_with_options(arguments)
    } else if EDITORS.contains(&tool) && file.is_string() {
        let mut input = ToolInput::edit(&file.text());
        for change in [arguments].into_iter().chain(arguments.get("edits").items()) {
            let new = change.get("new_string").or(change.get("content"));
            input.push_change(change.get("old_string"), new.or(change.get("new_source")));
        }
        let shown = [
            "file_path",
            "notebook_path",
            "edits",
            "old_string",
            "new_string",
            "content",
            "new_source",
        ];
        input.push_others(arguments, &shown);
        input
    } else {
        ToolInput::plain(tool, arguments)
    }
}

/// `details` is the record's `toolUseResult`, which mostly repeats the block. Returns the call.
pub fn result(key: Key, block: Json, details: Json, cx: &mut Context) -> Option<ToolCallState> {
    let id = block.get("tool_use_id").name();
    let call = cx.session.calls.find(id).cloned();
    let tool = call.as_ref().map_or("", ToolCallState::tool);
    let mut parts = SplitText::default();
    parts.add(&content_text(block.get("content")), &["system-reminder"]);
    let mut text = parts.own;
    if tool.starts_with("mcp__") {
        let hidden = multiline_strings(&text);
        push_line(&mut text, &hidden);
    }
    let outcome = outcome(tool, block, details, &text);
    let words = match outcome {
        Outcome { declined: true, .. } => answers::reason(&text),
        Outcome { failed: true, .. } => String::new(),
        _ => answers::to_questions(tool, details, &text),
    };
    cx.session.calls.answer(id, outcome);
    let message = cx.add_result(key, call.as_ref(), text, outcome);
    message.spill = side_file(&message.text);
    message.applied = AppliedEdit::of_claude(tool, details);
    add_reported_effects(details, &mut message.effects);
    cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
    cx.add_answer(key, tool, &words);
    call
}

fn outcome(tool: &str, block: Json, details: Json, text: &str) -> Outcome {
    let failed = block.get("is_error").is_true();
    if failed && answers::is_refusal(text) {
        return Outcome::DECLINED;
    }
    let exit_code = if failed {
        let status = text.trim_start_matches("Error: ").strip_prefix("Exit code");
        status.and_then(|status| {
            status.trim_start_matches(':').split_whitespace().next()?.parse().ok()
        })
    } else {
        // A command that is still running, or whose status was explained away, has no plain zero.
        let unclear_status_fields = ["backgroundTaskId", "returnCodeInterpretation"];
        let is_clean = SHELLS.contains(&tool)
            && !details.get("interrupted").is_true()
            && !unclear_status_fields.iter().any(|name| details.get(name).exists());
        is_clean.then_some(0)
    };
    Outcome::of_exit(details.get("exitCode").number().or(exit_code))
        .or(background::polled_outcome(tool, text))
        .or_failed(failed)
}

/// The name of the file that a `<persisted-output>` preview points to.
fn side_file(text: &str) -> Option<String> {
    let start = &text[..text.floor_char_boundary(2048)];
    let notice = start.split_once("<persisted-output>\n").filter(|(before, _)| {
        before.trim().is_empty() || before.starts_with("Exit code") && before.lines().count() == 1
    })?;
    label(between(notice.1, "saved to: ", "\n")?.trim().rsplit(['/', '\\']).next()?)
}

fn add_reported_effects(details: Json, effects: &mut Vec<Effect>) {
    let git = details.get("gitOperation");
    if let Some(sha) = label(git.get("commit").get("sha").name()) {
        let is_known = |effect: &Effect| matches!(effect, Effect::Committed { id, .. } if id.starts_with(&sha) || sha.starts_with(id));
        if !effects.iter().any(is_known) {
            effects.push(Effect::Committed { id: sha, subject: String::new() });
        }
    }
    if git.get("pr").get("action").name() == "created" {
        let opened = path(&git.get("pr").get("url").text());
        let opened = opened.map(|url| Effect::OpenedPullRequest { url });
        effects.extend(opened.filter(|effect| !effects.contains(effect)));
    }
    let subagent = label(details.get("agentId").name());
    effects.extend(subagent.map(|session_id| Effect::Spawned { session_id }));
}
