//! A command that the person ran with `!`. Gemini CLI tells the model of it in a prompt.

use crate::context::Context;
use crate::tool::ToolInput;
use crate::{Key, Outcome, chat, exit_status};

const BEFORE_COMMAND: &str = "I ran the following shell command:\n```sh\n";
const BEFORE_OUTPUT: &str = "\n```\n\nThis produced the following result:\n```\n";

/// `None` for any other prompt. The output takes the prompt's key.
pub fn read(key: Key, prompt: &str, cx: &mut Context) -> Option<()> {
    let (command, rest) = prompt.strip_prefix(BEFORE_COMMAND)?.split_once(BEFORE_OUTPUT)?;
    let output = unescaped(rest.strip_suffix("\n```")?);
    let command = unescaped(command);
    chat::typed_command(key, &command, cx);
    let call = cx.add_call(call_key(key), "run_shell_command", ToolInput::script(command));
    let outcome = Outcome::of_exit(exit_status::at_start(&output))
        .or_failed(output.starts_with("Command terminated by signal: "))
        .or_declined(output.starts_with("Command was cancelled."));
    cx.add_result(key, Some(&call), output, outcome);
    Some(())
}

pub fn call_key(prompt: Key) -> Key {
    prompt.part("shell")
}

fn unescaped(text: &str) -> String {
    text.split(r"\\").map(|piece| piece.replace(r"\`", "`")).collect::<Vec<_>>().join(r"\")
}
