//! Reads a tool call's arguments back out of its exported text, so that path rules see what it
//! named.

use rookery_protocol::directories::{is_absolute, strip_home_prefix};
use rookery_protocol::limits::MAX_PATH_BYTES;
use serde_json::{Map, Value, json};

/// In lower case, and without underscores.
const SHELL_TOOLS: &[&str] = &[
    "bash",
    "exec",
    "execcommand",
    "execute",
    "executecommand",
    "localshell",
    "powershell",
    "runcommand",
    "runcommands",
    "runshellcommand",
    "runterminalcmd",
    "runterminalcommandv2",
    "shell",
    "shellcommand",
];
const ARGUMENT_ENDINGS: &[&str] =
    &["path", "file", "filename", "dir", "directory", "folder", "cwd", "command", "cmd"];
const CHANGE_HEADERS: [&str; 2] = ["--- old (", "+++ new ("];

/// For an export that does not say which calls are commands and edits.
pub fn guess(tool: &Value, text: &str, has_exit_code: bool) -> Value {
    let tool = tool.as_str().unwrap_or_default().to_lowercase().replace('_', "");
    let mut lines = text.lines();
    let first = lines.next();
    let is_edit =
        lines.next().is_some_and(|line| CHANGE_HEADERS.iter().any(|start| line.starts_with(start)));
    let is_patch = text.starts_with("*** Begin Patch");
    let is_command = SHELL_TOOLS.contains(&tool.as_str()) || has_exit_code && !is_edit && !is_patch;
    fields(text, is_command, first.filter(|_| is_edit && !is_command).as_slice())
}

/// The members of a call's line.
pub fn fields(text: &str, is_command: bool, edited: &[&str]) -> Value {
    let mut input = Map::new();
    let mut add = |name: &str, value: &str| {
        if let Value::Array(values) = input.entry(name).or_insert(json!([])) {
            values.push(value.into());
        }
    };
    edited.iter().for_each(|path| add("edited_paths", path));
    // What a call writes into a file is not something that it has opened.
    let lines =
        text.lines().filter(|line| edited.is_empty() || line.starts_with("*** ") || is_command);
    for line in lines.filter(|line| line.len() <= MAX_PATH_BYTES) {
        let (name, value) = line.split_once(": ").unwrap_or(("", line));
        let is_argument = !name.contains(' ')
            && ARGUMENT_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending));
        if is_argument {
            add(name, value);
        } else if name.starts_with("*** ") {
            add("patched_paths", value);
        } else if !is_command && (is_absolute(value) || strip_home_prefix(value).is_some()) {
            add("others", value);
        }
    }
    // A call's own folder is found only as a string.
    for (name, values) in &mut input {
        if name != "edited_paths" && values.get(1).is_none() {
            *values = values[0].take();
        }
    }
    let mut line = json!({ "input": input });
    line[if is_command { "command" } else { "text" }] = text.into();
    line
}
