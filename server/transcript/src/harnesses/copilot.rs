//! GitHub Copilot CLI. A subagent's events lie among its parent's.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::duplicates::Side;
use crate::facts::update;
use crate::json::Json;
use crate::tool::content_text;
use crate::{Key, Outcome, Tokens, chat};

/// Families of events in which those not read below hold no conversation, or only repeat it.
const IGNORED_TYPES: &[&str] = &[
    "session.",
    "hook.",
    "subagent.",
    "permission.",
    "assistant.turn_",
    "system.message",
    "external_tool.",
    "tool_search.",
    "tool.execution_p",
];

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("timestamp").time());
    let name = record.get("type").name();
    let data = record.get("data");
    let key = cx.key(name, record.get("id"), data);
    let text = content_text(data.get("content"));
    let is_subagent = record.get("agentId").or(data.get("parentToolCallId")).exists()
        || data.get("source").name().starts_with("agent-");
    match name {
        "session.start" | "session.resume" => {
            let context = data.get("context");
            cx.read_facts(context);
            cx.set_model(data.get("selectedModel"));
            update(&mut cx.session.facts.version, &data.get("copilotVersion").text());
            if let [host, repository] =
                ["repositoryHost", "repository"].map(|field| context.get(field).name())
                && !host.is_empty()
            {
                update(&mut cx.session.facts.remote, &format!("https://{host}/{repository}"));
            }
        }
        "session.title_changed" => cx.read_facts(data),
        "user.message" if is_subagent => cx.add_message(key, Kind::AgentMessage, text),
        "user.message"
            if data.get("source").name().starts_with("skill")
                || data.get("isAutopilotContinuation").is_true() =>
        {
            cx.add_message(key, Kind::Injected, text)
        }
        "user.message" => chat::plain_prompt(key, &text, cx),
        "assistant.message" => {
            cx.set_model(data.get("model"));
            cx.add_message_once(
                Side::History,
                key.part("thinking"),
                Kind::Thinking,
                data.get("reasoningText").text(),
            );
            cx.add_message(
                key,
                if is_subagent { Kind::AgentMessage } else { Kind::Assistant },
                text,
            );
            cx.add_reply(
                key,
                Tokens { output: data.get("outputTokens").count(), ..Tokens::default() },
            );
        }
        "assistant.reasoning" => cx.add_message_once(Side::Event, key, Kind::Thinking, text),
        "tool.execution_start" | "tool.user_requested" => chat::call(
            key,
            data.get("toolCallId").name(),
            data.get("toolName").name(),
            data.get("arguments"),
            cx,
        ),
        "tool.execution_complete" => {
            let output = data.get("result").get("content").or(data.get("error").get("message"));
            let outcome = Outcome::default().or_failed(data.get("success").is_false());
            chat::result(key, data.get("toolCallId").name(), content_text(output), outcome, cx);
        }
        "system.notification" | "skill.invoked" => cx.add_message(key, Kind::Injected, text),
        "session.info"
        | "session.warning"
        | "session.error"
        | "session.compaction_complete"
        | "session.handoff"
        | "session.schedule_created"
        | "abort" => {
            let reported = ["message", "summaryContent", "summary", "prompt", "reason"]
                .into_iter()
                .map(|field| data.get(field))
                .fold(Json::default(), Json::or);
            cx.add_message(key, Kind::System, reported.text());
        }
        "session.shutdown" => input_totals(data, cx),
        _ if IGNORED_TYPES.iter().any(|family| name.starts_with(family)) => {}
        _ => cx.count_unknown(&[name]),
    }
}

/// Input tokens are reported only at a shutdown, as a total that continues after a resume.
fn input_totals(shutdown: Json, cx: &mut Context) {
    let latest = cx.session.facts.model.clone();
    for (model, metrics) in shutdown.get("modelMetrics").fields() {
        cx.set_model(model);
        let tokens = Tokens::read(
            metrics.get("usage"),
            ["inputTokens", "", "cacheReadTokens", "cacheWriteTokens"],
        );
        cx.add_reply(
            cx.within_session(Key::of(&[model.raw(), shutdown.get("sessionStartTime").raw()])),
            tokens.without_cache_in_input(),
        );
    }
    cx.session.facts.model = latest;
}
