//! Writes a whole session as one document, a page at a time.

use rookery_protocol::Kind;
use rookery_protocol::export::{DetailsRequest, SessionDetails};
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::query::{Filters, ReadRequest};
use rookery_protocol::text::{one_line, visible};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Result;
use crate::http::{Client, Sink};

/// The parts stay JSON, so that an export has whatever a newer server says.
#[derive(Deserialize)]
pub struct Page {
    pub session: Value,
    messages: Vec<Value>,
    warnings: Vec<String>,
    next_cursor: Option<String>,
}

pub fn page(client: &Client, request: &ReadRequest) -> Result<Page> {
    client.post("/v1/query/read", request)
}

/// Writes Markdown, or one line of JSON. Returns the server's warnings about what is missing.
pub fn write(
    client: &Client,
    address: &str,
    filters: &Filters,
    as_json: bool,
    sink: Sink,
) -> Result<Vec<String>> {
    let mut request = ReadRequest {
        address: address.into(),
        include_injected: filters.include_injected || filters.kind.contains(&Kind::Injected),
        limit: Some(MAX_PAGE),
        ..ReadRequest::default()
    };
    let Page { mut session, mut messages, warnings, mut next_cursor } = page(client, &request)?;
    let mut text = match as_json {
        true => {
            // Whether it is running just now would make an unchanged session's file differ.
            session["presence"] = Value::Null;
            let SessionDetails { top_session_id, remote, directories, replies, .. } =
                details(client, address)?;
            let members = json!({
                "session": session,
                "warnings": warnings,
                "top_session_id": top_session_id,
                "remote": remote,
                "directories": directories,
                "replies": replies,
            });
            let mut opening = members.to_string();
            opening.pop();
            opening + r#","messages":["#
        }
        false => opening(&session, &warnings),
    };
    let is_wanted = |message: &&Value| {
        filters.kind.is_empty() || filters.kind.iter().any(|kind| message["kind"] == kind.as_str())
    };
    let mut separator = "";
    loop {
        for message in messages.iter().filter(is_wanted) {
            text += &if as_json { format!("{separator}{message}") } else { section(message) };
            separator = ",";
        }
        sink(std::mem::take(&mut text).as_bytes())?;
        if next_cursor.is_none() {
            return sink(if as_json { b"]}\n" } else { b"\n" }).map(|()| warnings);
        }
        request.cursor = next_cursor;
        Page { messages, next_cursor, .. } = page(client, &request)?;
    }
}

/// With the replies of every page.
fn details(client: &Client, address: &str) -> Result<SessionDetails> {
    let page = |cursor| -> Result<SessionDetails> {
        client.post("/v1/query/details", &DetailsRequest { session: address.into(), cursor })
    };
    let mut details = page(None)?;
    while let Some(cursor) = details.next_cursor.take() {
        let more = page(Some(cursor))?;
        details.replies.extend(more.replies);
        details.next_cursor = more.next_cursor;
    }
    Ok(details)
}

/// Whether these bytes start and end as this session's document does, in either format.
pub fn is_document_of(address: &str, bytes: &[u8]) -> bool {
    let forms = [
        (format!("# Session {address}\n\n```"), "```\n\n"),
        (format!(r#"{{"session":{{"address":"{address}","#), "]}\n"),
    ];
    forms
        .iter()
        .any(|(start, end)| bytes.starts_with(start.as_bytes()) && bytes.ends_with(end.as_bytes()))
}

fn opening(session: &Value, warnings: &[String]) -> String {
    const FACTS: &[&str] = &[
        "title",
        "session_id",
        "agent",
        "model",
        "user",
        "device",
        "repo",
        "branches",
        "cwd",
        "started_at",
        "last_activity_at",
        "parent_address",
        "forked_from",
        "subagents",
    ];
    let fact = |name: &&str| {
        let values =
            session[name].as_array().map_or(std::slice::from_ref(&session[name]), Vec::as_slice);
        let value = values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
        (!value.is_empty()).then(|| format!("{name}: {}\n", one_line(&value, 4096)))
    };
    let warnings = warnings.iter().map(|warning| format!("warning: {warning}\n"));
    let facts: String = warnings.chain(FACTS.iter().filter_map(fact)).collect();
    format!("# Session {}\n\n{}", word(&session["address"]), fenced(&facts))
}

fn section(message: &Value) -> String {
    let mut title = format!("{} {}", word(&message["address"]), word(&message["kind"]));
    for (name, lead) in [("tool", ""), ("call", "for "), ("subagent", "subagent ")] {
        if message[name].is_string() {
            title += &format!(" {lead}`{}`", word(&message[name]));
        }
    }
    if let Some(code) = message["exit_code"].as_i64().filter(|code| *code != 0) {
        title += &format!(" (exit {code})");
    }
    for mark in ["failed", "declined", "copied", "superseded"]
        .into_iter()
        .filter(|flag| message[flag] == true)
    {
        title += &format!(" ({mark})");
    }
    let text = fenced(message["text"].as_str().unwrap_or_default());
    format!("\n## {title}\n\n{}\n\n{text}", word(&message["time"]))
}

/// Makes a value safe outside a code fence, by replacing whatever Markdown or HTML could act on.
fn word(value: &Value) -> String {
    let tame = |character: char| {
        if character.is_alphanumeric() || "/:._-".contains(character) { character } else { '?' }
    };
    value.as_str().unwrap_or_default().chars().take(120).map(tame).collect()
}

/// The fence is longer than any run of backticks inside, so nothing there can close it.
fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let text = text.replace("\r\n", "\n");
    format!("{fence}text\n{}\n{fence}\n", visible(text.strip_suffix('\n').unwrap_or(&text)))
}
