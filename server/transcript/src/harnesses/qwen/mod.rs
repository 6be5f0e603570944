//! Qwen Code: Gemini's parts, in an envelope like Claude Code's.

mod usage;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::changes::AppliedEdit;
use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::tool::{content_text, value_text};
use crate::tree::RecordTree;
use crate::{Key, Outcome, chat, exit_status};
use usage::Usage;

const ATTACHMENTS: &str = "--- Content from referenced files ---";
const INJECTED: &[&str] = &["system-reminder", "qwen:user-prompt-submit-context"];
const BEFORE_STEERING: &str = "[User message received during tool execution]: ";
const BEFORE_ANSWERS: &str = "User has provided the following answers:";
const SHELL: &str = "run_shell_command";

#[derive(Default, Serialize, Deserialize)]
pub struct Qwen {
    tree: RecordTree,
    usage: Usage,
    /// The next prompt is what the latest slash command expanded to.
    awaits_expansion: bool,
}

impl Qwen {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        cx.set_time(record.get("timestamp").time());
        cx.read_facts(record);
        cx.session.facts.add_branch(&record.get("gitBranch").text());
        cx.session.is_subagent |= record.get("isSidechain").is_true();
        update(&mut cx.session.facts.version, &record.get("version").text());
        let name = record.get("type").name();
        let payload = record.get("systemPayload");
        let origin = record.get("forkedFrom").get("sessionId");
        update(&mut cx.session.facts.forked_from, origin.name());
        cx.copied = origin.exists();
        let key = cx.key(name, record.get("uuid"), record.get("message"));
        let parts = record.get("message").get("parts");
        match (name, record.get("subtype").name()) {
            ("system", "custom_title") => {
                update(&mut cx.session.facts.title, &payload.get("customTitle").text())
            }
            ("system", "slash_command") if payload.get("phase").name() == "invocation" => {
                self.awaits_expansion = payload.get("sentToModel").is_true();
                cx.add_message(key, Kind::User, payload.get("rawCommand").text())
            }
            ("system", "chat_compression") => {
                let first = payload.get("compressedHistory").items().next().unwrap_or_default();
                cx.add_message(key, Kind::System, content_text(first.get("parts")))
            }
            ("system", "ui_telemetry") => self.usage.telemetry(key, payload.get("uiEvent"), cx),
            ("system", "rewind") => self.tree.move_to(record.get("parentUuid"), cx),
            // The rest tell of the interface, or repeat what other records hold.
            ("system", _) if parts.items().next().is_none() => {}
            ("user" | "assistant" | "tool_result", subtype) => {
                cx.set_model(record.get("model"));
                let is_expansion = subtype.is_empty() && std::mem::take(&mut self.awaits_expansion);
                message(key, record, is_expansion, cx);
                self.usage.reply(key, record, cx);
            }
            _ => cx.count_unknown(&[name]),
        }
        self.tree.push(record.get("uuid"), cx);
    }
}

fn message(key: Key, record: Json, is_expansion: bool, cx: &mut Context) {
    let name = record.get("type").name();
    // The kind of a text that is emitted whole. Any other is a prompt, which is split.
    let mut whole = match record.get("subtype").name() {
        _ if name == "assistant" => Some(Kind::Assistant),
        "notification" | "cron" | "goal_runtime" => Some(Kind::Injected),
        subtype => subtype.starts_with("agent_").then_some(Kind::AgentMessage),
    };
    let parts = record.get("message").get("parts");
    let mut is_typed = name == "user"
        && whole.is_none()
        && !is_expansion
        && matches!(record.get("provenance").name(), "" | "real_user");
    // What the person was shown is what they typed, whatever the model was given for it.
    let shown = record.get("systemPayload").get("displayText").text();
    let is_shown = |part: Json| {
        let text = part.get("text").text();
        chat::split_prompt(without_label(&text), INJECTED, &[]).own.trim() == shown.trim()
    };
    if is_typed && !shown.trim().is_empty() && !parts.items().any(is_shown) {
        cx.add_message(key.part("typed"), Kind::User, &*shown);
        is_typed = false;
    }
    for (index, part) in parts.items().enumerate() {
        let key = key.nth(index);
        let call = part.get("functionCall");
        let text = part.get("text").text();
        if name == "user" && text.trim_start().starts_with(ATTACHMENTS) {
            whole = Some(Kind::Injected);
        }
        if call.exists() {
            chat::call(key, call.get("id").name(), call.get("name").name(), call.get("args"), cx);
        } else if part.get("functionResponse").exists() {
            result(key, part.get("functionResponse"), record.get("toolCallResult"), cx);
        } else if part.get("thought").is_true() {
            cx.add_message(key, Kind::Thinking, text);
        } else if let Some(kind) = whole {
            cx.add_message(key, kind, text);
        } else {
            let words = without_label(&text);
            let is_steering = name == "tool_result" && words.len() < text.len();
            let author = if is_typed || is_steering { Kind::User } else { Kind::Injected };
            chat::prompt_by(author, key, words, INJECTED, cx);
        }
    }
}

fn without_label(text: &str) -> &str {
    text.trim_start().strip_prefix(BEFORE_STEERING).unwrap_or(text)
}

fn result(key: Key, response: Json, reported: Json, cx: &mut Context) {
    let id = response.get("id").name();
    let tool = chat::tool_name(id, cx);
    let body = response.get("response");
    let mut text = value_text(body.get("output").or(body.get("error")).or(body));
    if text.is_empty() {
        text = content_text(reported.get("resultDisplay"));
    }
    let status = reported.get("status").name();
    let is_declined = status == "cancelled"
        || body.get("error").text().starts_with("[Operation Cancelled]")
        || tool == SHELL && text.starts_with("Command was cancelled by user");
    let last = |label: &str| text.lines().rfind(|line| tool == SHELL && line.starts_with(label));
    let exit_code = last("Exit Code: ").and_then(exit_status::in_line);
    let was_killed = exit_code.is_none()
        && last("Signal: ").is_some_and(|line| !line.ends_with("(none)"))
        || tool == SHELL && text.starts_with("Command timed out after");
    let outcome = Outcome::of_exit(exit_code)
        .or_failed(was_killed || body.get("error").exists() || status == "error")
        .or_declined(is_declined);
    let answers = text.strip_prefix(BEFORE_ANSWERS).filter(|_| tool == "ask_user_question");
    let answers = chat::labelled_answers(answers.unwrap_or_default(), |line| {
        Some(line.strip_prefix("**")?.split_once("**: ")?.1)
    });
    cx.add_result_by_id(key, id, text, outcome);
    cx.set_applied_edit(AppliedEdit::of_display(reported.get("resultDisplay")));
    cx.add_answer(key, &tool, &answers);
}
