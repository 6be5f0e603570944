//! Rookery's own format, for home-made agents and for the records of flows.

use rookery_protocol::Kind;

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::text::path;
use crate::tool::{Input, content_text};
use crate::{Outcome, Tokens};

pub fn read(record: Json, cx: &mut Context) {
    cx.set_time(record.get("time").time());
    let (name, id, text) = (record.get("type").name(), record.get("id"), record.get("text"));
    match (name, name.parse()) {
        ("session", _) => session(record, cx),
        ("usage", _) => {
            update(&mut cx.session.facts.model, &record.get("model").text());
            let [input, output, cache_read, cache_write] =
                ["input", "output", "cache_read", "cache_write"].map(|it| record.get(it).count());
            let key = cx.key(name, id, record).part(&cx.session.id);
            cx.reply(key, Tokens { input, output, cache_read, cache_write });
        }
        (_, Ok(Kind::ToolCall)) => {
            let (key, tool) = (cx.key(name, id, record), record.get("tool").name());
            let input = if record.get("command").exists() {
                Input::shell(record.get("command"))
            } else if record.get("path").exists() {
                let names = [["path"; 2], ["old"; 2], ["new"; 2]];
                Input::file_edits(record, names, cx.session.facts.cwd.as_deref())
            } else {
                Input::plain(tool, record.get("input").or(text))
            };
            let call = cx.call(key, tool, input);
            cx.session.calls.open(id.name(), call);
        }
        (_, Ok(Kind::ToolResult)) => {
            let key = cx.key(name, id.or(record.get("call")), record);
            let outcome = Outcome::of_exit(record.get("exit_code").number())
                .or_failed(record.get("failed").is_true());
            cx.answer(key, record.get("call").name(), content_text(text), outcome);
        }
        (_, Ok(kind)) => {
            let key = cx.key(name, id, text);
            cx.say(key, kind, content_text(text));
        }
        _ => cx.unknown(&[name]),
    }
}

fn session(record: Json, cx: &mut Context) {
    let facts = &mut cx.session.facts;
    facts.cwd = facts.cwd.take().or_else(|| path(&record.get("cwd").text()));
    facts.add_branch(&record.get("branch").text());
    for (fact, name) in [
        (&mut facts.title, "title"),
        (&mut facts.remote, "remote"),
        (&mut facts.parent, "parent"),
        (&mut facts.model, "model"),
    ] {
        update(fact, &record.get(name).text());
    }
}
