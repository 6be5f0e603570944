//! Amp: the messages of a thread, and then the entries of its usage ledger.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::tool::{ToolInput, content_text, value_text};
use crate::{Key, Outcome, Tokens, chat, rows};

const TOKENS: [&str; 4] =
    ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
const BEFORE_FEEDBACK: &str = "This tool call was rejected by the user with feedback: ";

#[derive(Default, Serialize, Deserialize)]
pub struct Amp {
    latest_reply: Option<CountedReply>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct CountedReply {
    row: Key,
    /// Without the output, which grows.
    input: Tokens,
    key: Key,
}

impl Amp {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        let Some((key, message)) = rows::row(record, cx) else { return };
        let usage = message.get("usage");
        if message.get("ledger").exists() {
            return ledger_entry(key, message.get("ledger"), usage, cx);
        }
        let time = message.get("meta").get("sentAt").or(usage.get("timestamp"));
        cx.set_time(time.or(message.get("createdAt")).time());
        cx.set_model(usage.get("model"));
        let role = message.get("role").name();
        for (index, block) in message.get("content").items().enumerate() {
            let key = key.nth(index);
            match block.get("type").name() {
                "tool_result" => result(key, block.get("toolUseID").name(), block, cx),
                "manual_bash_invocation" => {
                    let arguments = block.get("args");
                    chat::typed_command(key, &ToolInput::shell(arguments.get("cmd")).text, cx);
                    chat::call(key, "", "bash", arguments, cx);
                    result(key.part("result"), "", block, cx);
                }
                _ => chat::blocks(key, role, block, chat::plain_prompt, cx),
            }
        }
        if usage.exists() {
            self.count_tokens(key, usage, cx);
        }
    }

    fn count_tokens(&mut self, row: Key, usage: Json, cx: &mut Context) {
        let tokens = Tokens::read(usage, TOKENS);
        let key = reply_key(row, usage, cx);
        let reply = CountedReply { row, input: Tokens { output: 0, ..tokens }, key };
        // A reply's time, and so its key, moves on while it streams.
        if let Some(earlier) = self.latest_reply.replace(reply)
            && (earlier.row, earlier.input) == (row, reply.input)
            && earlier.key != key
        {
            cx.add_reply(earlier.key, Tokens::default());
        }
        cx.add_reply(key, tokens);
    }
}

fn reply_key(row: Key, usage: Json, cx: &Context) -> Key {
    cx.shared_with_forks(row, usage.get("timestamp").time())
}

/// The ledger also has the calls that left no message, such as a title's and a subagent's. `usage`
/// is that of the message which the entry names.
fn ledger_entry(row: Key, entry: Json, usage: Json, cx: &mut Context) {
    cx.set_time(entry.get("timestamp").time());
    let listed = Tokens::read(entry.get("tokens"), ["input", "output", "", ""]);
    let own = Tokens::read(usage, TOKENS);
    let has_counts = usage.get("outputTokens").exists();
    let (key, tokens) = if usage.exists() && (!has_counts || own.output == listed.output) {
        let message = rows::key(format!("\"{}\"", entry.get("toMessageId").name()).as_bytes());
        let tokens = if has_counts { own } else { own.combine(listed, u64::max) };
        (reply_key(message, usage, cx), tokens)
    } else {
        (cx.shared_with_forks(row, cx.time), listed)
    };
    cx.push_reply(cx.reply_by(entry.get("model"), key, tokens));
}

fn result(key: Key, id: &str, block: Json, cx: &mut Context) {
    let run = block.get("run").or(block.get("toolRun"));
    let status = run.get("status").name();
    let error = run.get("error").get("message").text();
    let feedback = error.strip_prefix(BEFORE_FEEDBACK);
    let outcome = Outcome::of_exit(run.get("result").get("exitCode").number())
        .or_failed(status == "error")
        .or_declined(feedback.is_some() || matches!(status, "cancelled" | "rejected-by-user"));
    let output = run.get("result").get("output").or(run.get("result")).or(run.get("error"));
    let text = if run.exists() { value_text(output) } else { content_text(block.get("content")) };
    let tool = chat::tool_name(id, cx);
    cx.add_result_by_id(key, id, text, outcome);
    cx.add_answer(key, &tool, feedback.unwrap_or_default());
}
