//! Finds the sessions of harnesses that append JSON lines to one file for each session.

use std::path::Path;

use rookery_protocol::presence::is_id;

use crate::discover::content::Content;
use crate::discover::loose_file::{LooseFile, digest_id, first_records};
use crate::discover::reading::{check_encoding, first_json_string, read_json};
use crate::discover::row_export::pick_fields;
use crate::discover::search::{SearchContext, SourceIdentity};

/// Adds each `.jsonl` file for which `id` returns a session id. `id` is given the parts of the
/// file's path below `folder`, without the extension.
fn each_log(
    search: &mut SearchContext,
    folder: &str,
    depth: usize,
    id: impl Fn(&[&str], &Path) -> Option<String>,
) {
    search.each_file(folder, depth, |search, path, entry| {
        let parts = path.strip_suffix(".jsonl").map(|stem| {
            stem[folder.len()..].trim_start_matches('/').split('/').collect::<Vec<_>>()
        });
        if let Some(id) = parts
            .and_then(|parts| id(&parts, entry.path()))
            .filter(|id| !id.is_empty() && !id.starts_with('.'))
        {
            search.add(&path, Content::File(entry.path().into()), SourceIdentity::transcript(&id));
        } else if path.ends_with(".jsonl")
            && let Err(cause) = check_encoding(entry.path())
        {
            search.report_error(entry.path(), cause);
        }
    });
}

pub fn copilot(search: &mut SearchContext) {
    each_log(search, "session-state", 2, |parts, _| match parts {
        [id, "events"] | [id] => Some(id.to_string()),
        _ => None,
    });
}

pub fn recognize_copilot(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    file.add_as(search, file.first_of_type("session.start")?["data"]["sessionId"].as_str()?, None)
}

pub fn pi(search: &mut SearchContext) {
    each_log(search, "sessions", 4, |parts, path| {
        let named = parts.last()?.rsplit_once('_').map(|halves| halves.1.into());
        named.or_else(|| first_json_string(&Content::File(path.into()), "id"))
    });
}

pub fn recognize_pi(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let head = file
        .first_of_type("session")
        .filter(|record| record["timestamp"].is_string() && record["format"].is_null())?;
    file.add_as(search, head["id"].as_str()?, None)
}

pub fn qwen(search: &mut SearchContext) {
    each_log(search, "projects", 4, |parts, _| match parts {
        [_, "chats", .., id] => Some(id.to_string()),
        _ => None,
    });
    search.each_file("projects", 4, |search, path, entry| {
        if let [_, _, "subagents", top, file] = path.split('/').collect::<Vec<_>>()[..]
            && let Some(id) =
                file.strip_prefix("agent-").and_then(|name| name.strip_suffix(".jsonl"))
        {
            let identity =
                SourceIdentity { name: &path, within: Some(top), ..SourceIdentity::transcript(id) };
            search.add(&path, Content::File(entry.path().into()), identity);
        }
    });
}

pub fn recognize_qwen(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let record = file.records.iter().find(|record| record["message"]["parts"].is_array())?;
    let session = record["sessionId"].as_str()?;
    match record["agentId"].as_str().filter(|_| record["isSidechain"] == true) {
        Some(subagent) => file.add_as(search, subagent, Some(session)),
        None => file.add_as(search, session, None),
    }
}

pub fn droid(search: &mut SearchContext) {
    each_log(search, "sessions", 2, |parts, _| parts.last().map(|part| part.to_string()));
    search.each_file("sessions", 2, |search, path, entry| {
        let id = path.rsplit('/').next().and_then(|name| name.strip_suffix(".settings.json"));
        if let Some(id) =
            id.filter(|id| entry.path().with_file_name(format!("{id}.jsonl")).exists())
        {
            search.add_metadata(
                &path,
                entry.path(),
                SourceIdentity::transcript(id),
                &pick_fields(&read_json(entry.path()), &["model", "tokenUsage"]),
            );
        }
    });
}

pub fn recognize_droid(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    file.add_as(search, file.first_of_type("session_start")?["id"].as_str()?, None)
}

pub fn custom(search: &mut SearchContext) {
    each_log(search, "", 4, |_, path| custom_id(first_records(path).first()?));
}

pub fn recognize_custom(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    file.add_as(search, &custom_id(file.first())?, None)
}

fn custom_id(first: &serde_json::Value) -> Option<String> {
    let says = |name, text: &str| {
        first[name].as_str().is_some_and(|value| value.trim().eq_ignore_ascii_case(text))
    };
    let id = first.get("id").filter(|_| says("type", "session") && says("format", "rookery/1"))?;
    let id = id.as_str().map_or_else(|| id.to_string(), Into::into);
    Some(if is_id(&id) { id } else { digest_id(&id) })
}
