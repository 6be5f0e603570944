//! pi. A session is a tree, read in the order that it was written. Branches that were left are
//! superseded.

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::text::{label, push_line};
use crate::tool::{ToolInput, content_text};
use crate::tree::RecordTree;
use crate::{Key, Outcome, Tokens, chat};

/// The last line of the error of a call that the person stopped, or overtook with a message.
const STOPPED: &[&str] =
    &["Command aborted", "Operation aborted", "Skipped due to queued user message."];
/// pi has no such tool of its own. These are the names that its example extensions use.
const QUESTION_TOOLS: &[&str] = &["question", "questionnaire"];

#[derive(Default, Serialize, Deserialize)]
pub struct Pi {
    tree: RecordTree,
}

impl Pi {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        entry(record, cx);
        // The header is no part of the tree, and the first release's entries have no ids.
        if record.get("type").name() != "session" && record.get("id").exists() {
            self.tree.move_to(record.get("parentId"), cx);
            self.tree.push(record.get("id"), cx);
        }
    }
}

fn entry(record: Json, cx: &mut Context) {
    cx.set_time(record.get("timestamp").time());
    let name = record.get("type").name();
    let key = cx.key(name, record.get("id"), record);
    match name {
        "session" => {
            cx.read_facts(record);
            cx.set_model(record.get("modelId"));
            let origin = record.get("parentSession").or(record.get("branchedFrom")).text();
            cx.session.facts.forked_from =
                origin.trim_end_matches(".jsonl").rsplit('_').next().and_then(label);
        }
        "message" => {
            message(key, record.get("message"), cx);
            count_tokens(key, record.get("message"), cx);
        }
        "usage" => count_tokens(key, record, cx),
        "compaction" | "compactionSummary" | "branch_summary" | "branchSummary" => {
            cx.add_message(key, Kind::System, record.get("summary").text());
            count_tokens(key, record, cx);
        }
        "custom_message" => {
            cx.add_message(key, Kind::Injected, content_text(record.get("content")))
        }
        "model_change" => cx.set_model(record.get("modelId")),
        "session_info" => update(&mut cx.session.facts.title, &record.get("name").text()),
        "thinking_level_change" | "custom" | "label" | "context_edit" => {}
        _ => cx.count_unknown(&[name]),
    }
}

fn message(key: Key, message: Json, cx: &mut Context) {
    let role = message.get("role").name();
    let content = message.get("content");
    match role {
        "user" | "assistant" => {
            cx.set_model(message.get("model"));
            chat::blocks(key, role, content, chat::plain_prompt, cx);
            cx.add_message(key.part("error"), Kind::System, message.get("errorMessage").text());
        }
        "toolResult" => result(key, message, cx),
        "bashExecution" => {
            let input = ToolInput::shell(message.get("command"));
            // A second `!` keeps the output from the model.
            let prefix = if message.get("excludeFromContext").is_true() { "!" } else { "" };
            chat::typed_command(key, &format!("{prefix}{}", input.text), cx);
            let call = cx.add_call(key, "bash", input);
            let outcome = Outcome::of_exit(message.get("exitCode").number())
                .or_declined(message.get("cancelled").is_true());
            let output = message.get("output").text().into();
            cx.add_result(key.part("result"), Some(&call), output, outcome);
        }
        "branchSummary" | "compactionSummary" => {
            cx.add_message(key, Kind::System, message.get("summary").text())
        }
        "custom" | "hookMessage" | "system" => {
            cx.add_message(key, Kind::Injected, content_text(content))
        }
        _ => cx.count_unknown(&["message", role]),
    }
}

fn result(key: Key, message: Json, cx: &mut Context) {
    let id = message.get("toolCallId").name();
    let tool = chat::tool_name(id, cx);
    let text = content_text(message.get("content"));
    let outcome = if message.get("isError").is_true() {
        let is_stopped = text.lines().next_back().is_some_and(|line| STOPPED.contains(&line));
        Outcome::default().or_failed(true).or_declined(is_stopped)
    } else {
        // Any other status is reported as an error.
        Outcome::of_exit((tool == "bash").then_some(0))
    };
    chat::result(key, id, text, outcome, cx);
    let details = message.get("details");
    if QUESTION_TOOLS.contains(&&*tool) && !details.get("cancelled").is_true() {
        let mut words = String::new();
        for answer in details.get("answer").or(details.get("answers")).items() {
            push_line(&mut words, &answer.get("label").or(answer).text());
        }
        cx.add_answer(key, &tool, &words);
    }
}

/// Summaries, tools that call a model, and cache warming all have a `usage`, as replies do.
fn count_tokens(key: Key, holder: Json, cx: &mut Context) {
    let usage = holder.get("usage");
    if !usage.exists() {
        return;
    }
    let tokens = Tokens {
        cache_write_1h: usage.get("cacheWrite1h").count(),
        ..Tokens::read(usage, ["input", "output", "cacheRead", "cacheWrite"])
    };
    let key = cx.shared_with_forks(key, holder.get("timestamp").time().or(cx.time));
    let mut reply = cx.reply_by(holder.get("responseModel").or(holder.get("model")), key, tokens);
    reply.is_sum = holder.get("role").name() == "toolResult";
    cx.push_reply(reply);
}
