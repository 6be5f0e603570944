//! Finds the sessions of Amp, which rewrites one JSON document for each session.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::discover::lenient_json;
use crate::discover::loose_file::LooseFile;
use crate::discover::row_export::{RowExport, folder, pick_fields};
use crate::discover::search::SearchContext;

pub fn amp(search: &mut SearchContext) {
    search.each_file("threads", 1, |search, path, entry| {
        if let Some(id) = path
            .strip_prefix("threads/")
            .and_then(|name| name.strip_suffix(".json"))
            .filter(|id| id.starts_with("T-"))
        {
            search.add_row_source(entry.path(), id, None, read_amp);
        }
    });
}

pub fn recognize_amp(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let id = file.first()["id"]
        .as_str()
        .filter(|id| id.starts_with("T-") && file.first()["messages"].is_array())?;
    search.add_row_source(file.path, id, None, read_amp);
    Some(())
}

fn read_amp(path: &Path, _: &str) -> io::Result<RowExport> {
    let thread = lenient_json::parse(&std::fs::read(path)?)?;
    let trees = &thread["env"]["initial"]["trees"];
    let more: Vec<_> =
        items(trees).skip(1).map(|tree| json!({ "cwd": folder(&tree["uri"]) })).collect();
    let repository = &trees[0]["repository"];
    let title = &thread["title"];
    let branch = repository["ref"].as_str().map(|name| name.trim_start_matches("refs/heads/"));
    let head = json!({ "title": title, "time": thread["created"], "cwd": folder(&trees[0]["uri"]), "branch": branch, "remote": repository["url"], "more": more });
    let row = |(index, message): (usize, &Value)| {
        (
            message.get("messageId").map_or(format!("#{index}"), Value::to_string),
            pick_fields(message, &["role", "content", "usage", "meta"]),
        )
    };
    Ok(RowExport { head, rows: items(&thread["messages"]).enumerate().map(row).collect() })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
