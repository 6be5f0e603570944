//! Reads the lines that the uploader makes of Rookery's own JSON export. They stand for a session
//! of any harness.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::tool::{CallPurpose, ToolInput};
use crate::{Effect, Key, Outcome, Reply, ServiceTier, Tokens};

/// No harness starts a record like this.
pub fn is_exported(record: &[u8]) -> bool {
    record.starts_with(br#"{"exported":"#)
}

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("time").time());
    match (record.get("exported").name(), record.get("kind").name().parse()) {
        ("session", _) => session(record, cx),
        ("message", Ok(kind)) => message(record, kind, cx),
        ("reply", _) => reply(record, cx),
        (other, _) => cx.count_unknown(&["exported", other]),
    }
}

fn session(record: Json, cx: &mut Context) {
    cx.read_facts(record);
    cx.set_model(record.get("model"));
    let facts = &mut cx.session.facts;
    record.get("branches").items().for_each(|branch| facts.add_branch(&branch.text()));
    update(&mut facts.remote, &record.get("repository_url").text());
    update(&mut facts.forked_from, record.get("forked_from").name());
}

fn message(record: Json, kind: Kind, cx: &mut Context) {
    let number = record.get("number").name();
    let key = Key::of(&[b"exported", number.as_bytes(), record.get("time").raw()]);
    let tool = record.get("tool").text();
    let text = record.get("text").text().into_owned();
    cx.copied = record.get("copied").is_true();
    let spawned = crate::text::label(record.get("subagent").name())
        .map(|session_id| Effect::Spawned { session_id });
    match kind {
        Kind::ToolCall => {
            let mut input = call_input(record, &tool, text, cx.session.facts.cwd.as_deref());
            input.effects.extend(spawned);
            let call = cx.add_call(key, &tool, input);
            cx.session.calls.open(number, call);
        }
        _ => {
            let message = if kind == Kind::ToolResult {
                let outcome = Outcome {
                    failed: record.get("failed").is_true(),
                    declined: record.get("declined").is_true(),
                    exit_code: record.get("exit_code").number(),
                };
                cx.add_result_by_id(key, record.get("call").name(), text, outcome)
            } else {
                cx.emit(key, kind, text)
            };
            message.tool = crate::text::label(&tool);
            message.effects.extend(spawned);
        }
    }
    if record.get("superseded").is_true() {
        cx.withdraw(key);
    }
}

fn call_input(record: Json, tool: &str, text: String, cwd: Option<&str>) -> ToolInput {
    let command = record.get("command");
    let mut input = match command.exists() {
        true => ToolInput::script(command.text().into_owned()),
        false => ToolInput { text, purpose: CallPurpose::of_tool(tool), ..ToolInput::default() },
    };
    let edited = record.get("input").get("edited_paths");
    if edited.exists() {
        input.effects.retain(|effect| !matches!(effect, Effect::Edited { .. }));
        edited.items().for_each(|path| input.edited(&path.text(), cwd));
    } else if !command.exists() {
        input.add_patched_files(cwd);
    }
    input
}

fn reply(record: Json, cx: &mut Context) {
    let names = ["input", "output", "cache_read", "cache_write"];
    let cache_write_1h = record.get("cache_write_1h").count();
    let tokens = Tokens { cache_write_1h, ..Tokens::read(record.get("tokens"), names) };
    if tokens == Tokens::default() {
        return;
    }
    let longest_prompt = record.get("prompt_tokens").number();
    let is_sum = longest_prompt.is_some_and(|longest| longest != tokens.prompt());
    let id = u64::from_str_radix(record.get("id").name(), 16).ok().map(Key);
    let key = id.unwrap_or(Key::of_totals(&cx.session.id));
    let text = |name| crate::text::path(&record.get(name).text());
    let latest = cx.reply(key, tokens);
    cx.push_reply(Reply {
        model: text("model"),
        tier: ServiceTier::named(record.get("tier").name()),
        is_sum,
        longest_prompt: longest_prompt.filter(|_| is_sum),
        branch: text("branch").or(latest.branch.clone().filter(|_| id.is_none())),
        directory: text("directory").or(latest.directory.clone()),
        ..latest
    });
}
