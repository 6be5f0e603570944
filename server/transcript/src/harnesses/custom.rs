//! Rookery's own format, for home-made agents and for the records of flows.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::json::Json;
use crate::tool::{ToolInput, content_text};
use crate::{Key, Outcome, Reply, ServiceTier, Tokens};

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("time").time());
    let name = &*record.get("type").name().trim().to_ascii_lowercase();
    let id = record.get("id");
    let text = record.get("text").or(record.get("content"));
    match (name, name.parse()) {
        ("session", _) => {
            cx.read_facts(record);
            cx.set_model(record.get("model"));
        }
        ("usage", _) => {
            cx.set_model(record.get("model"));
            let key = key(name, id, cx);
            let tokens = Tokens {
                cache_write_1h: record.get("cache_write_1h").count(),
                ..Tokens::read(record, ["input", "output", "cache_read", "cache_write"])
            };
            let tier = ServiceTier::named(record.get("tier").name());
            cx.push_reply(Reply { tier, ..cx.reply(cx.within_session(key), tokens) });
        }
        (_, Ok(Kind::ToolCall)) => {
            let key = key(name, id, cx);
            let tool = record.get("tool").name();
            let input = if record.get("command").exists() {
                ToolInput::shell(record.get("command"))
            } else if record.get("path").exists() {
                let names = [["path"; 2], ["old"; 2], ["new"; 2]];
                ToolInput::file_edits(record, names, cx.session.facts.cwd.as_deref())
            } else {
                ToolInput::plain(tool, record.get("input").or(text))
            };
            let call = cx.add_call(key, tool, input);
            cx.session.calls.open(id.name(), call);
        }
        (_, Ok(Kind::ToolResult)) => {
            let key = key(name, id.or(record.get("call")), cx);
            let outcome = Outcome::of_exit(record.get("exit_code").number())
                .or_failed(record.get("failed").is_true())
                .or_declined(record.get("declined").is_true());
            cx.add_result_by_id(key, record.get("call").name(), content_text(text), outcome);
        }
        (_, Ok(kind)) => {
            let key = key(name, id, cx);
            cx.add_message(key, kind, content_text(text));
        }
        _ => cx.count_unknown(&[name]),
    }
}

/// A later line with the same type and id replaces this one.
fn key(name: &str, id: Json, cx: &mut Context) -> Key {
    cx.revises = id.exists();
    if id.exists() {
        Key::of(&[name.as_bytes(), id.name().as_bytes()])
    } else {
        cx.key_by_time(name)
    }
}
