//! Helpers for what most harnesses have in common: messages made of content blocks, and shell and
//! edit tools that differ only in their names.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::injected::SplitText;
use crate::json::{Document, Json};
use crate::text::push_line;
use crate::tool::{ToolInput, content_text, placeholder, value_text};
use crate::{Effect, Key, Outcome};

const COMMAND: &[&str] = &["command", "cmd", "CommandLine"];
const PATH: &[&str] = &[
    "file_path",
    "path",
    "filePath",
    "TargetFile",
    "targetFile",
    "target_file",
    "relativeWorkspacePath",
];
const OLD: &[&str] =
    &["old_string", "old_str", "oldText", "oldString", "old_text", "TargetContent"];
const NEW: &[&str] = &[
    "new_string",
    "new_str",
    "newText",
    "newString",
    "new_text",
    "ReplacementContent",
    "content",
    "contents",
    "file_text",
    "CodeContent",
];
const CHANGES: &[&str] = &["edits", "changes", "ReplacementChunks"];
/// In the name of a tool that changes files, in lower case.
const EDITING: &[&str] = &["edit", "write", "create", "replace"];
const CALL_ID: &[&str] = &["tool_use_id", "toolUseID", "toolCallId", "id"];
const EXIT_NOTES: &[&str] = &["exit code", "exited with code"];

/// The first of these members that exists, with its name.
fn member<'a>(record: Json<'a>, names: &[&'static str]) -> (&'static str, Json<'a>) {
    names
        .iter()
        .map(|name| (*name, record.get(name)))
        .find(|(_, value)| value.exists())
        .unwrap_or_default()
}

/// Tells a shell or an editor by its arguments, which may be JSON inside a string.
pub fn input(tool: &str, given: Json, cwd: Option<&str>) -> ToolInput {
    let encoded = given.text();
    let decoded = Document::embedded(&encoded);
    let arguments = decoded.as_ref().map_or(given, Document::root);
    let (command_name, command) = member(arguments, COMMAND);
    let (path_name, path) = member(arguments, PATH);
    let is_editor = EDITING.iter().any(|word| tool.to_lowercase().contains(word));
    if is_editor && path.is_string() && command.name() != "view" {
        let mut input = ToolInput { text: path.text().into_owned(), ..ToolInput::default() };
        input.edited(&path.text(), cwd);
        let (list_name, list) = member(arguments, CHANGES);
        for change in [arguments].into_iter().chain(list.items()) {
            input.push_change(member(change, OLD).1, member(change, NEW).1);
        }
        input.push_others(arguments, &[&[path_name, list_name], OLD, NEW].concat());
        input
    } else if arguments.get("commands").exists() {
        let lines: Vec<_> = arguments.get("commands").items().map(value_text).collect();
        ToolInput::script(lines.join("\n"))
    } else if command.exists() && !is_editor {
        let mut input = ToolInput::shell(command);
        input.push_others(arguments, &[command_name]);
        input
    } else {
        let mut input = ToolInput::plain(tool, arguments);
        input.add_patched_files(cwd);
        input
    }
}

pub fn call(key: Key, id: &str, tool: &str, arguments: Json, cx: &mut Context) {
    let input = input(tool, arguments, cx.session.facts.cwd.as_deref());
    let is_command = input.effects.contains(&Effect::Ran);
    let call = cx.add_call(key, tool, input);
    cx.session.calls.open(id, crate::tool::ToolCallState { is_command, ..call });
}

/// For arguments that a harness writes in some other way than as JSON.
pub fn call_with(key: Key, id: &str, tool: &str, arguments: serde_json::Value, cx: &mut Context) {
    let encoded = arguments.to_string();
    let decoded = Document::embedded(&encoded);
    call(key, id, tool, decoded.as_ref().map(Document::root).unwrap_or_default(), cx);
}

/// A command's status, unless given, is taken from the note that harnesses put after its output.
pub fn result(key: Key, id: &str, text: String, given: Outcome, cx: &mut Context) {
    let is_command = cx.session.calls.find(id).is_some_and(|call| call.is_command);
    let noted = |line: &str| {
        let line = Some(line).filter(|line| line.len() < 200)?.to_lowercase();
        let rest = EXIT_NOTES.iter().find_map(|note| line.split_once(note))?.1;
        rest.trim_start_matches([':', ' '])
            .split(|character: char| !character.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    let exit_code = text.trim_end().lines().rev().take(4).filter(|_| is_command).find_map(noted);
    cx.add_result_by_id(key, id, text, given.or(Outcome::of_exit(given.exit_code.or(exit_code))));
}

/// Elements named by `tags` are the harness's, and those named by `wrappers` hold what was typed.
pub fn prompt(key: Key, text: &str, tags: &[&str], wrappers: &[&str], cx: &mut Context) {
    let mut parts = SplitText::default();
    let typed = wrappers.iter().find_map(|tag| {
        let (before, rest) = text.split_once(&format!("<{tag}"))?;
        let rest = rest.starts_with(['>', ' ']).then(|| rest.split_once('>'))??.1;
        rest.rsplit_once(&format!("</{tag}>")).map(|(inside, after)| (before, inside, after))
    });
    match typed {
        Some((before, inside, after)) => {
            parts.own = inside.trim().into();
            [before, after]
                .into_iter()
                .for_each(|outside| push_line(&mut parts.injected, outside.trim()));
        }
        None => parts.add(text, tags),
    }
    cx.add_message(key.part("injected"), Kind::Injected, parts.injected);
    cx.add_message(key, Kind::User, parts.own);
}

/// A message in the form that Anthropic's API made common. `user_text` takes each text of a prompt.
pub fn blocks(
    key: Key,
    role: &str,
    content: Json,
    user_text: fn(Key, &str, &mut Context),
    cx: &mut Context,
) {
    for (index, block) in content.items().enumerate() {
        let key = key.nth(index);
        let name = if block.is_string() { "text" } else { block.get("type").name() };
        let text = if block.is_string() { block } else { block.get("text") };
        match (name, role) {
            ("text", "user") => user_text(key, &text.text(), cx),
            // Cursor writes this in place of its thinking.
            ("text", "assistant") if text.name() == "[REDACTED]" => {}
            ("text", "assistant") => cx.add_message(key, Kind::Assistant, text.text()),
            ("text", _) => cx.add_message(key, Kind::System, text.text()),
            ("thinking" | "reasoning", _) => {
                cx.add_message(key, Kind::Thinking, block.get("thinking").or(text).text())
            }
            ("redacted_thinking", _) => {}
            ("summary", _) => {
                let summary = block.get("summary");
                cx.add_message(key, Kind::System, value_text(summary.get("summary").or(summary)))
            }
            ("tool_use" | "server_tool_use" | "toolCall" | "tool-call", _) => {
                let [id, tool, arguments] =
                    [CALL_ID, &["name", "toolName"], &["input", "arguments", "args"]]
                        .map(|names| member(block, names).1);
                call(key, id.name(), tool.name(), arguments, cx);
            }
            ("tool_result" | "tool-result", _) => block_result(key, block, cx),
            // A command that Amp's person ran.
            ("manual_bash_invocation", _) => {
                call(key, "", "bash", block.get("args"), cx);
                block_result(key.part("result"), block, cx);
            }
            ("file", _) => cx.add_message(key, Kind::Injected, value_text(block)),
            ("image", _) => cx.add_message(key, Kind::User, "[image]"),
            _ => match placeholder(block) {
                Some(shown) => cx.add_message(key, Kind::User, shown),
                None => cx.count_unknown(&["block", name]),
            },
        }
    }
}

fn block_result(key: Key, block: Json, cx: &mut Context) {
    let run = member(block, &["run", "toolRun"]).1;
    let content = member(block, &["content", "result"]).1;
    let failed = member(block, &["is_error", "isError"]).1.is_true()
        || matches!(run.get("status").name(), "error" | "cancelled" | "rejected-by-user")
        || content.items().any(|item| item.get("success").is_false());
    let output = run.get("result").get("output").or(run.get("result")).or(run.get("error"));
    let text = if run.exists() { value_text(output) } else { content_text(content) };
    let outcome = Outcome::of_exit(run.get("result").get("exitCode").number());
    result(key, member(block, CALL_ID).1.name(), text, outcome.or_failed(failed), cx);
}

/// For [`blocks`], where a harness adds nothing to prompts but reminders.
pub fn plain_prompt(key: Key, text: &str, cx: &mut Context) {
    prompt(key, text, &["system-reminder", "system_reminder", "skill"], &[], cx);
}
