//! The results of Copilot's tools, and what the person said in them.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::duplicates::Side;
use crate::json::Json;
use crate::tool::content_text;
use crate::{Key, Outcome, chat, exit_status};

const REJECTED: &str = "The user rejected this tool call";
const BEFORE_FEEDBACK: &str = ". User feedback:";
const BEFORE_ANSWER: &[&str] = &["User responded:", "User selected:"];
const BEFORE_PLAN_FEEDBACK: &str = "Plan not approved. User feedback:";
const AFTER_PLAN_FEEDBACK: &str = "\n\nPlease update the plan based on this feedback";
/// These report how a command that outlived its own call ended.
const POLLING_TOOLS: &[&str] = &["read_bash", "write_bash", "read_powershell", "write_powershell"];

pub fn result(key: Key, data: Json, cx: &mut Context) {
    let id = data.get("toolCallId").name();
    let call = cx.session.calls.find(id).cloned();
    let tool = call.as_ref().map_or("", |call| call.tool());
    let error = data.get("error");
    let text = content_text(data.get("result").get("content").or(error.get("message")));
    let failed = data.get("success").is_false();
    let rejection = text.strip_prefix(REJECTED).filter(|_| failed);
    let is_shell =
        call.as_ref().is_some_and(|call| call.is_command) || POLLING_TOOLS.contains(&tool);
    let noted = || exit_status::in_line(text.trim_end().lines().next_back()?).filter(|_| is_shell);
    let outcome = Outcome::of_exit(exit_code(data).or_else(noted))
        .or_failed(failed)
        .or_declined(rejection.is_some() || error.get("code").name() == "rejected")
        .or_declined(call.as_ref().is_some_and(|call| call.outcome.declined));
    let words = match (rejection, tool) {
        (Some(rest), _) => rest.strip_prefix(BEFORE_FEEDBACK),
        (_, "ask_user") => BEFORE_ANSWER.iter().find_map(|start| text.strip_prefix(start)),
        (_, "exit_plan_mode") => text
            .strip_prefix(BEFORE_PLAN_FEEDBACK)
            .map(|rest| rest.rsplit_once(AFTER_PLAN_FEEDBACK).map_or(rest, |halves| halves.0)),
        _ => None,
    };
    let words = words.unwrap_or_default().to_owned();
    let is_told = rejection.is_some()
        && cx.session.duplicates.is_duplicate(Side::History, Kind::User, &words);
    cx.add_result_by_id(key, id, text, outcome);
    if !is_told {
        cx.add_answer(key, tool, &words);
    }
}

/// A refusal comes before the call's result, which may quote it.
pub fn permission(key: Key, data: Json, cx: &mut Context) {
    let decision = data.get("result");
    if decision.get("kind").name() != "denied-interactively-by-user" {
        return;
    }
    let id = data.get("toolCallId").name();
    if let Some(call) = cx.session.calls.find(id) {
        call.outcome = Outcome::DECLINED;
    }
    let tool = chat::tool_name(id, cx);
    let words = decision.get("feedback").text();
    if !cx.session.duplicates.is_duplicate(Side::Event, Kind::User, &words) {
        cx.add_answer(key, if tool.is_empty() { "permission" } else { &tool }, &words);
    }
}

fn exit_code(data: Json) -> Option<i32> {
    let blocks = data.get("result").get("contents").items();
    [data.get("shellExecution")]
        .into_iter()
        .chain(blocks)
        .map(|holder| holder.get("exitCode"))
        .chain([data.get("toolTelemetry").get("metrics").get("exit_code")])
        .find_map(Json::number)
}
