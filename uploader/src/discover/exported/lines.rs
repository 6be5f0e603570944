//! Turns an exported session into the lines that are shipped: the session, and then each message
//! with the model replies that end at it.

use std::collections::{HashMap, HashSet};
use std::io;

use rookery_protocol::directories::is_absolute;
use rookery_protocol::{Agent, Kind};
use serde_json::{Value, json};

use super::calls;
use crate::discover::reading::items;
use crate::discover::row_export::pick_fields;

pub fn head(agent: Agent, id: &str, within: Option<&String>) -> Value {
    json!({ "exported": "session", "agent": agent, "id": id, "within": within })
}

/// `ids` has the harness's id of each exported session, by its address.
pub fn all(head: Value, document: &Value, ids: &HashMap<String, String>) -> io::Result<Vec<Value>> {
    let session = &document["session"];
    let id_at = |address: &Value| ids.get(address.as_str()?);
    let mut lines = vec![with(head, facts(document, id_at(&session["forked_from"])))];
    // The first release exported only a session's total, and not what each call did.
    let is_first_release = document.get("replies").is_none();
    let total = json!({
        "time": session["last_activity_at"],
        "model": session["model"],
        "tokens": session["tokens"],
        "prompt_tokens": 0,
    });
    let replies = items(&document["replies"]).chain(is_first_release.then_some(&total));
    let mut replies_after = HashMap::<Option<u64>, Vec<Value>>::new();
    let numbers: Vec<u64> = items(&document["messages"])
        .zip(1..)
        .map(|(message, position)| number(&message["address"]).unwrap_or(position))
        .collect();
    let mut sorted = numbers.clone();
    sorted.sort_unstable();
    for reply in replies {
        // The reply's own last message may have been left out of the export.
        let count = sorted.partition_point(|known| Some(*known) <= number(&reply["after"]));
        let line = with(json!({ "exported": "reply" }), reply_fields(reply));
        replies_after.entry(sorted[..count].last().copied()).or_default().push(line);
    }
    lines.extend(replies_after.remove(&None).unwrap_or_default());

    let with_exit_code = items(&document["messages"]).filter(|result| result["exit_code"].is_i64());
    let commands: HashSet<u64> =
        with_exit_code.filter_map(|result| number(&result["call"])).collect();
    for (message, own_number) in items(&document["messages"]).zip(numbers) {
        let kind = message["kind"].as_str().and_then(|kind| kind.parse::<Kind>().ok());
        let (Some(mut kind), Some(text)) = (kind, message["text"].as_str()) else {
            let detail = format!("message {own_number} lacks a known `kind` or a `text`");
            return Err(io::Error::other(detail));
        };
        if is_first_release && kind == Kind::User && session["parent_session_id"].is_string() {
            kind = Kind::AgentMessage;
        }
        let line = json!({
            "exported": "message",
            "number": own_number,
            "kind": kind,
            "call": number(&message["call"]),
            "subagent": id_at(&message["subagent"]),
        });
        let names = ["time", "exit_code", "failed", "declined", "copied", "superseded", "tool"];
        let content = match kind {
            Kind::ToolCall if is_first_release => {
                calls::guess(&message["tool"], text, commands.contains(&own_number))
            }
            Kind::ToolCall => {
                let edited: Vec<&str> =
                    items(&message["edited"]).filter_map(Value::as_str).collect();
                calls::fields(text, message["is_command"] == true, &edited)
            }
            _ => json!({ "text": text }),
        };
        lines.push(with(with(line, pick_fields(message, &names)), content));
        lines.extend(replies_after.remove(&Some(own_number)).unwrap_or_default());
    }
    Ok(lines)
}

/// Folders and the remote have the names under which path rules look for them.
fn facts(document: &Value, forked_from: Option<&String>) -> Value {
    let session = &document["session"];
    // Only in the first release's exports is `repo` never a guess, which must not decide access.
    let remote = document.get("remote").unwrap_or(&session["repo"]);
    let remote = remote.as_str().filter(|repo| !is_absolute(repo));
    // Relative paths start from the folder that is named last.
    let directories = items(&document["directories"]).chain([&session["cwd"]]);
    json!({
        "cwd": session["cwd"],
        "repository_url": remote.map(|remote| format!("https://{remote}")),
        "more": directories.map(|directory| json!({ "cwd": directory })).collect::<Vec<_>>(),
        "title": session["title"],
        "branches": session["branches"],
        "model": session["model"],
        "parent": session["parent_session_id"],
        "forked_from": forked_from,
        "time": session["started_at"],
        "last_activity_at": session["last_activity_at"],
        "address": session["address"],
        "source_agent": session["agent"],
    })
}

fn reply_fields(reply: &Value) -> Value {
    let names = [
        "id",
        "time",
        "model",
        "tier",
        "tokens",
        "cache_write_1h",
        "prompt_tokens",
        "branch",
        "directory",
    ];
    pick_fields(reply, &names)
}

/// The `N` of the address `SESSION/N`.
fn number(address: &Value) -> Option<u64> {
    address.as_str()?.rsplit_once('/')?.1.parse().ok()
}

/// Adds the members of `more` that are not null.
fn with(mut line: Value, more: Value) -> Value {
    if let (Some(members), Value::Object(more)) = (line.as_object_mut(), more) {
        members.extend(more);
        members.retain(|_, value| !value.is_null());
    }
    line
}
