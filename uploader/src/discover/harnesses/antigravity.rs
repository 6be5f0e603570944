//! Finds Antigravity's transcripts. They name no folder, so that is read from files which stay on
//! the device.

use std::path::Path;

use serde_json::{Value, json};

use crate::discover::content::Content;
use crate::discover::database::{Database, parse_cell};
use crate::discover::lenient_json;
use crate::discover::loose_file::LooseFile;
use crate::discover::reading::{read_json, read_text};
use crate::discover::row_export::folder;
use crate::discover::search::{SearchContext, SourceIdentity};

const LOGS: &str = ".system_generated/logs";
/// The first is preferred, because the second has long texts cut short.
const TRANSCRIPTS: [&str; 2] = ["transcript_full.jsonl", "transcript.jsonl"];

pub fn discover(search: &mut SearchContext) {
    let Ok(conversations) = search.root.join("brain").read_dir() else { return };
    let store = search.root.join("conversation_summaries.db");
    let query = "select conversation_id as id, workspace_uris, title, parent_conversation_id as parent from conversation_summaries";
    let catalog = match Database::open(&store).and_then(|database| database.rows(query, [])) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        // Without the catalog the folders are unknown, so no rule could be applied and nothing is
        // taken.
        Err(cause) => return search.report_error(&store, cause),
        Ok(catalog) => catalog,
    };
    let entry = |id: &Value| catalog.iter().find(|row| row["id"] == *id);
    let recorded = recorded_folders(&search.root);
    for conversation in conversations.flatten() {
        let logs = conversation.path().join(LOGS);
        let Some(name) = TRANSCRIPTS.iter().find(|name| logs.join(name).is_file()) else {
            continue;
        };
        let id = conversation.file_name().to_string_lossy().into_owned();
        let line: Vec<_> = std::iter::successors(entry(&json!(id)), |row| entry(&row["parent"]))
            .take(16)
            .collect();
        let folders = line
            .iter()
            .filter_map(|row| parse_cell(&row["workspace_uris"]).as_array().cloned())
            .flatten();
        let ids: Vec<Value> =
            line.iter().map(|entry| entry["id"].clone()).chain([json!(id)]).collect();
        let recorded =
            recorded.iter().filter(|(id, _)| ids.contains(id)).map(|(_, folder)| folder.clone());
        let mut folders: Vec<String> =
            folders.chain(recorded).filter_map(|given| folder(&given)).collect();
        folders.dedup();
        let identity = || SourceIdentity {
            within: line.iter().skip(1).last().and_then(|row| row["id"].as_str()),
            ..SourceIdentity::transcript(&id)
        };
        let content = Content::File(logs.join(name));
        search.add_with_directories(
            folders,
            &format!("brain/{id}/{LOGS}/{name}"),
            content,
            identity(),
        );
        if let Some(own) = line.first() {
            search.add_metadata(
                "title.json",
                &store,
                identity(),
                &json!({ "title": own["title"] }),
            );
        }
    }
}

/// Pairs of a conversation's id and its folder. The catalog lacks those of older versions and of
/// the CLI, so they are read from the prompt history and from the list of each folder's last
/// conversation.
fn recorded_folders(root: &Path) -> Vec<(Value, Value)> {
    let history = read_text(&root.join("history.jsonl")).unwrap_or_default();
    let prompts = history.lines().filter_map(|line| lenient_json::parse(line.as_bytes()).ok());
    let mut folders: Vec<_> = prompts
        .map(|prompt| (prompt["conversationId"].clone(), prompt["workspace"].clone()))
        .collect();
    folders.dedup();
    let latest = read_json(&root.join("cache/last_conversations.json"));
    folders.extend(
        latest.as_object().into_iter().flatten().map(|(folder, id)| (id.clone(), json!(folder))),
    );
    folders
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let has_fuller =
        file.path.ends_with(TRANSCRIPTS[1]) && file.path.with_file_name(TRANSCRIPTS[0]).is_file();
    file.first().get("step_index").filter(|_| !has_fuller)?;
    let is_in_place = file.path.parent()?.ends_with(LOGS);
    let conversation =
        file.path.ancestors().nth(3).filter(|_| is_in_place).and_then(|folder| folder.file_name());
    file.add_as(search, &file.id_or_digest(conversation.or(file.path.file_stem())), None)
}
