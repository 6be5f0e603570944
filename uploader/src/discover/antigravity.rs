//! Antigravity. A transcript names no folder, so that comes from a catalog which stays on the device.

use serde_json::{Value, json};

use super::database::{Database, decoded};
use super::store::folder;
use super::{Content, Identity, Loose, Search};

const LOGS: &str = ".system_generated/logs";
/// The second has long texts cut short.
const TRANSCRIPTS: [&str; 2] = ["transcript_full.jsonl", "transcript.jsonl"];

pub fn discover(search: &mut Search) {
    let Ok(conversations) = search.root.join("brain").read_dir() else { return };
    let store = search.root.join("conversation_summaries.db");
    let query = "select conversation_id as id, workspace_uris, title, parent_conversation_id as parent from conversation_summaries";
    let catalog = match Database::open(&store).and_then(|it| it.rows(query, [])) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        // Without their folders, no rule could be held against them.
        Err(cause) => return search.note(&store, cause),
        Ok(catalog) => catalog,
    };
    let entry = |id: &Value| catalog.iter().find(|it| it["id"] == *id);
    for conversation in conversations.flatten() {
        let logs = conversation.path().join(LOGS);
        let Some(name) = TRANSCRIPTS.iter().find(|it| logs.join(it).is_file()) else { continue };
        let id = conversation.file_name().to_string_lossy().into_owned();
        let line: Vec<_> =
            std::iter::successors(entry(&json!(id)), |it| entry(&it["parent"])).take(16).collect();
        let folders = line
            .iter()
            .filter_map(|it| decoded(&it["workspace_uris"]).as_array().cloned())
            .flatten();
        let identity = || Identity {
            within: line.iter().skip(1).last().and_then(|it| it["id"].as_str()),
            ..Identity::transcript(&id)
        };
        let content = Content::File(logs.join(name));
        search.add_in(
            folders.filter_map(|it| folder(&it)).collect(),
            &format!("brain/{id}/{LOGS}/{name}"),
            content,
            identity(),
        );
        if let Some(own) = line.first() {
            search.add_facts("title.json", &store, identity(), &json!({ "title": own["title"] }));
        }
    }
}

pub fn adopt(search: &mut Search, file: &Loose) -> Option<()> {
    let has_fuller =
        file.path.ends_with(TRANSCRIPTS[1]) && file.path.with_file_name(TRANSCRIPTS[0]).is_file();
    file.first().get("step_index").filter(|_| !has_fuller)?;
    let is_in_place = file.path.parent()?.ends_with(LOGS);
    let conversation =
        file.path.ancestors().nth(3).filter(|_| is_in_place).and_then(|it| it.file_name());
    file.add_as(search, &file.id_or_digest(conversation.or(file.path.file_stem())), None)
}
