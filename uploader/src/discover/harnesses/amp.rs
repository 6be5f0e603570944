//! Finds Amp's threads. Older releases kept each in a JSON document on the device, and
//! `amp threads export` prints the same document.

use std::io;
use std::path::Path;

use rookery_protocol::Agent;
use serde_json::{Value, json};

use crate::discover::loose_file::LooseFile;
use crate::discover::reading::items;
use crate::discover::row_export::{RowExport, folder, pick_fields};
use crate::discover::search::SearchContext;
use crate::discover::{self, lenient_json};
use crate::{home, subprocess};

/// Below the home folder, where its installer, its settings and its logs go.
const FOLDERS: [&str; 3] = [".amp", ".config/amp", ".cache/amp"];

pub fn note() -> Option<&'static str> {
    is_installed().then_some(
        "Amp no longer keeps its threads on this device, so new ones are not synced. To add one, \
         run `amp threads export THREAD > thread.json` and then `rookery import thread.json`.",
    )
}

fn is_installed() -> bool {
    let has = |folder| home::user_home().is_ok_and(|home| home.join(folder).is_dir());
    discover::root(Agent::Amp).is_ok_and(|root| root.is_dir())
        || FOLDERS.into_iter().any(has)
        || subprocess::on_path(Path::new("amp")).is_some()
}

pub fn discover(search: &mut SearchContext) {
    search.each_file("threads", 1, |search, path, entry| {
        if let Some(id) = path
            .strip_prefix("threads/")
            .and_then(|name| name.strip_suffix(".json"))
            .filter(|id| id.starts_with("T-"))
        {
            search.add_row_source(entry.path(), id, None, read);
        }
    });
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let id = file.first()["id"]
        .as_str()
        .filter(|id| id.starts_with("T-") && file.first()["messages"].is_array())?;
    search.add_row_source(file.path, id, None, read);
    Some(())
}

fn read(path: &Path, _: &str) -> io::Result<RowExport> {
    let thread = lenient_json::parse(&std::fs::read(path)?)?;
    let message = |(index, message): (usize, &Value)| {
        (
            message.get("messageId").map_or(format!("#{index}"), Value::to_string),
            pick_fields(message, &["role", "content", "usage", "meta", "createdAt"]),
        )
    };
    let charge = |(index, event): (usize, &Value)| {
        let id = event["id"].as_str().map_or(index.to_string(), Into::into);
        let reply = items(&thread["messages"])
            .find(|message| message.get("messageId").is_some_and(|id| *id == event["toMessageId"]));
        let ledger = pick_fields(event, &["timestamp", "model", "tokens", "toMessageId"]);
        let usage = reply.map(|reply| &reply["usage"]);
        (format!("ledger {id}"), json!({ "ledger": ledger, "usage": usage }))
    };
    let messages = items(&thread["messages"]).enumerate().map(message);
    let charges = items(&thread["usageLedger"]["events"]).enumerate().map(charge);
    Ok(RowExport { head: head(&thread), rows: messages.chain(charges).collect() })
}

fn head(thread: &Value) -> Value {
    let environment = &thread["env"]["initial"];
    let trees = items(&environment["trees"]).map(|tree| &tree["uri"]);
    let mut folders: Vec<String> =
        trees.chain([&environment["workingDirectory"]]).filter_map(folder).collect();
    folders.dedup();
    let more: Vec<_> = folders.iter().skip(1).map(|folder| json!({ "cwd": folder })).collect();
    let repository = &environment["trees"][0]["repository"];
    json!({
        "title": thread["title"],
        "time": thread["created"],
        "cwd": folders.first(),
        "branch": repository["ref"].as_str().map(|name| name.trim_start_matches("refs/heads/")),
        "remote": repository["url"],
        "more": more,
    })
}
