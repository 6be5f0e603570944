//! Code mode, in which the model calls tools from JavaScript.
//!
//! Releases before `item_completed` recorded the script but not the commands that it ran, so
//! those are picked out of its string literals.

use serde::{Deserialize, Serialize};

use crate::Effect;
use crate::json::unescape;
use crate::text::push_line;
use crate::tool::{CallPurpose, ToolInput};

#[derive(Default, Serialize, Deserialize)]
pub struct Scripts {
    /// The purpose of the latest commands. A script that only polls shows their output.
    latest: Option<CallPurpose>,
}

impl Scripts {
    /// Adds a script's shell commands to its call: as effects, and as text if escapes hid them.
    pub fn read(&mut self, script: &str, input: &mut ToolInput) {
        let runs = ["tools.exec_command(", "tools.shell_command("];
        let count: usize = runs.iter().map(|call| script.matches(call).count()).sum();
        if count > 0 {
            add_commands(script, count, input);
            self.latest = Some(input.purpose);
        } else if script.contains("tools.write_stdin(") {
            input.purpose = self.latest.unwrap_or_default();
        }
    }

    pub fn have_counted_commands(&self) -> bool {
        self.latest.is_some()
    }
}

fn add_commands(script: &str, count: usize, input: &mut ToolInput) {
    input.effects.extend(std::iter::repeat_n(Effect::Ran, count));
    for literal in commands(script) {
        let command = unescape(literal.as_bytes());
        input.purpose = input.purpose.or(CallPurpose::of_command(&command));
        if command != literal {
            push_line(&mut input.text, &command);
        }
    }
}

/// Whether the script's own code calls one of Rookery's query tools, or runs such a command.
pub fn queries_rookery(script: &str) -> bool {
    let calls_tool = |code: &str| {
        let names = code.split("tools.").skip(1);
        let mut names =
            names.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        names.any(|name| CallPurpose::of_tool(name).queries_rookery)
    };
    if !script.contains("rookery") {
        return false;
    }
    let mut code_start = 0;
    for (before, literal) in literals(script) {
        if calls_tool(&before[code_start..]) {
            return true;
        }
        code_start = before.len() + literal.len() + 2;
    }
    calls_tool(&script[code_start..])
        || commands(script)
            .any(|command| CallPurpose::of_command(&unescape(command.as_bytes())).queries_rookery)
}

/// The literals that are given as a command, still escaped.
fn commands(script: &str) -> impl Iterator<Item = &str> {
    literals(script).filter_map(|(before, literal)| {
        let name =
            before.trim_end().trim_end_matches([':', '=']).trim_end_matches([' ', '"', '\'']);
        (name.ends_with("cmd") || name.ends_with("command")).then_some(literal)
    })
}

/// Each string literal's inside, with everything that stands before the literal.
fn literals(script: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut bytes = script.bytes().enumerate();
    std::iter::from_fn(move || {
        let (start, quote) = bytes.find(|(_, byte)| b"\"'`".contains(byte))?;
        loop {
            match bytes.next()? {
                (_, b'\\') => _ = bytes.next(),
                (end, byte) if byte == quote => {
                    return Some((&script[..start], &script[start + 1..end]));
                }
                _ => {}
            }
        }
    })
}

/// The shell commands that a script of Codex's gives as plain literals.
pub fn script_commands(script: &str) -> Vec<String> {
    commands(script).map(|literal| unescape(literal.as_bytes()).into_owned()).collect()
}
