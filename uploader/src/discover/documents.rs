//! Amp and Cline, which rewrite one JSON document for each session.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::store::{Export, folder, picked};
use super::{Loose, Search, lenient, read_json};

const CLINE_HISTORY: &str = "api_conversation_history.json";

pub fn amp(search: &mut Search) {
    search.each_file("threads", 1, |search, path, entry| {
        if let Some(id) = path
            .strip_prefix("threads/")
            .and_then(|it| it.strip_suffix(".json"))
            .filter(|it| it.starts_with("T-"))
        {
            search.add_stored(entry.path(), id, None, read_amp);
        }
    });
}

pub fn adopt_amp(search: &mut Search, file: &Loose) -> Option<()> {
    let id = file.first()["id"]
        .as_str()
        .filter(|it| it.starts_with("T-") && file.first()["messages"].is_array())?;
    search.add_stored(file.path, id, None, read_amp);
    Some(())
}

fn read_amp(path: &Path, _: &str) -> io::Result<Export> {
    let thread = lenient::parse(&std::fs::read(path)?)?;
    let trees = &thread["env"]["initial"]["trees"];
    let more: Vec<_> =
        items(trees).skip(1).map(|it| json!({ "cwd": folder(&it["uri"]) })).collect();
    let repository = &trees[0]["repository"];
    let title = &thread["title"];
    let branch = repository["ref"].as_str().map(|it| it.trim_start_matches("refs/heads/"));
    let head = json!({ "title": title, "time": thread["created"], "cwd": folder(&trees[0]["uri"]), "branch": branch, "remote": repository["url"], "more": more });
    let row = |(index, message): (usize, &Value)| {
        (
            message.get("messageId").map_or(format!("#{index}"), Value::to_string),
            picked(message, &["role", "content", "usage", "meta"]),
        )
    };
    Ok(Export { head, rows: items(&thread["messages"]).enumerate().map(row).collect() })
}

pub fn cline(search: &mut Search) {
    for (path, entry) in
        ["tasks", "sessions"].into_iter().flat_map(|it| search.files(it, 2)).collect::<Vec<_>>()
    {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["tasks", id, CLINE_HISTORY] => search.add_stored(entry.path(), id, None, read_cline),
            ["sessions", _, file] => file
                .strip_suffix(".messages.json")
                .into_iter()
                .for_each(|id| search.add_stored(entry.path(), id, None, read_cline)),
            _ => {}
        }
    }
}

pub fn adopt_cline(search: &mut Search, file: &Loose) -> Option<()> {
    let first = file.first();
    let is_task = first[0]["role"] == "user" && first[0]["content"].to_string().contains("<task>");
    let task = || is_task.then(|| file.id_or_digest(file.path.parent().and_then(Path::file_name)));
    let named = first["sessionId"].as_str().filter(|_| first["messages"][0]["role"].is_string());
    search.add_stored(file.path, &named.map(String::from).or_else(task)?, None, read_cline);
    Some(())
}

fn read_cline(path: &Path, id: &str) -> io::Result<Export> {
    let document = lenient::parse(&std::fs::read(path)?)?;
    let messages = document.get("messages").unwrap_or(&document);
    let history = read_json(&path.with_file_name("../../state/taskHistory.json"));
    let task = items(&history).find(|it| it["id"] == id).unwrap_or(&Value::Null);
    let manifest = read_json(&path.with_file_name(format!("{id}.json")));
    let mut texts = items(&messages[0]["content"]).filter_map(|it| it["text"].as_str());
    let told = texts.find_map(|it| {
        Some(it.split_once("# Current Working Directory (")?.1.split_once(") Files")?.0)
    });
    let cwd = manifest["cwd"].as_str().or(task["cwdOnTaskInitialization"].as_str()).or(told);
    let head = json!({ "title": manifest["metadata"]["title"], "model": manifest["model"], "parent": manifest["parent_session_id"], "cwd": cwd, "time": id.parse::<u64>().ok() });
    // After a checkpoint is restored, other words stand at the same place, and must not replace these.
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
        (id, picked(message, &["role", "content", "ts", "modelInfo", "metrics"]))
    };
    Ok(Export { head, rows: items(messages).enumerate().map(row).collect() })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
