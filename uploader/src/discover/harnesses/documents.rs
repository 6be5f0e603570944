//! Finds the sessions of Amp and Cline, which rewrite one JSON document for each session.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::discover::lenient_json;
use crate::discover::loose_file::LooseFile;
use crate::discover::reading::read_json;
use crate::discover::row_export::{RowExport, folder, pick_fields};
use crate::discover::search::SearchContext;

const CLINE_HISTORY: &str = "api_conversation_history.json";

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

pub fn cline(search: &mut SearchContext) {
    for (path, entry) in ["tasks", "sessions"]
        .into_iter()
        .flat_map(|folder| search.files(folder, 2))
        .collect::<Vec<_>>()
    {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["tasks", id, CLINE_HISTORY] => {
                search.add_row_source(entry.path(), id, None, read_cline)
            }
            ["sessions", _, file] => file
                .strip_suffix(".messages.json")
                .into_iter()
                .for_each(|id| search.add_row_source(entry.path(), id, None, read_cline)),
            _ => {}
        }
    }
}

pub fn recognize_cline(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let first = file.first();
    let is_task = first[0]["role"] == "user" && first[0]["content"].to_string().contains("<task>");
    let task = || is_task.then(|| file.id_or_digest(file.path.parent().and_then(Path::file_name)));
    let named = first["sessionId"].as_str().filter(|_| first["messages"][0]["role"].is_string());
    search.add_row_source(file.path, &named.map(String::from).or_else(task)?, None, read_cline);
    Some(())
}

fn read_cline(path: &Path, id: &str) -> io::Result<RowExport> {
    let document = lenient_json::parse(&std::fs::read(path)?)?;
    let messages = document.get("messages").unwrap_or(&document);
    let history = read_json(&path.with_file_name("../../state/taskHistory.json"));
    let task = items(&history).find(|task| task["id"] == id).unwrap_or(&Value::Null);
    let manifest = read_json(&path.with_file_name(format!("{id}.json")));
    let mut texts = items(&messages[0]["content"]).filter_map(|block| block["text"].as_str());
    let told = texts.find_map(|text| {
        Some(text.split_once("# Current Working Directory (")?.1.split_once(") Files")?.0)
    });
    let cwd = manifest["cwd"].as_str().or(task["cwdOnTaskInitialization"].as_str()).or(told);
    let head = json!({ "title": manifest["metadata"]["title"], "model": manifest["model"], "parent": manifest["parent_session_id"], "cwd": cwd, "time": id.parse::<u64>().ok() });
    // After a checkpoint is restored, a different message has the same index. The hash keeps it
    // from replacing this one.
    let row = |(index, message): (usize, &Value)| {
        let id = message["id"].as_str().map_or_else(
            || {
                format!(
                    "{index} {}",
                    &blake3::hash(message["content"].to_string().as_bytes()).to_hex()[..4]
                )
            },
            Into::into,
        );
        (id, pick_fields(message, &["role", "content", "ts", "modelInfo", "metrics"]))
    };
    Ok(RowExport { head, rows: items(messages).enumerate().map(row).collect() })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
