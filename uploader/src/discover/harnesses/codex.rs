//! Finds Codex's transcripts, which it calls rollouts. Each is one source whether it is live,
//! archived or compressed.

use std::collections::{BTreeMap, HashMap};

use rookery_protocol::SourceRole::{Metadata, Transcript};
use rookery_protocol::rollout::Rollout;
use serde::Deserialize;

use crate::discover::content::Content;
use crate::discover::loose_file::LooseFile;
use crate::discover::reading::first_json_string;
use crate::discover::search::{SearchContext, SourceIdentity};

const TITLES: &str = "session_index.jsonl";

pub fn discover(search: &mut SearchContext) {
    let mut rollouts: BTreeMap<String, (_, String, Content)> = BTreeMap::new();
    for (path, entry) in
        ["sessions", "archived_sessions"].into_iter().flat_map(|folder| search.files(folder, 5))
    {
        let file = entry.file_name().to_string_lossy().into_owned();
        let (stem, content) = match (file.strip_suffix(".jsonl"), file.strip_suffix(".jsonl.zst")) {
            _ if file.starts_with('.') => continue,
            (Some(stem), _) => (stem, Content::File(entry.path().into())),
            (_, Some(stem)) if entry.metadata().is_ok_and(|file| file.len() > 0) => {
                (stem, Content::Zstd(entry.path().into()))
            }
            _ => continue,
        };
        // While two forms exist, the plain one is the one being written.
        let rank =
            (matches!(content, Content::File(_)), entry.metadata().map_or(0, |file| file.len()));
        if rollouts.get(stem).is_none_or(|(best, ..)| rank > *best) {
            rollouts.insert(stem.to_owned(), (rank, path, content));
        }
    }
    let mut titles = titles(search);
    for (stem, (_, path, content)) in rollouts {
        let session_id = &Rollout::of_path(&path)
            .map(|rollout| rollout.thread_id.into())
            .or_else(|| first_json_string(&content, "id"))
            .unwrap_or(stem.clone());
        search.add(
            &path,
            content,
            SourceIdentity { name: &stem, session_id, within: None, role: Transcript },
        );
        if let Some(bytes) = titles.remove(session_id) {
            let name = &format!("{TITLES}/{session_id}");
            let from = search.root.join(TITLES);
            search.add(
                TITLES,
                Content::Extract { from, bytes },
                SourceIdentity { name, session_id, within: None, role: Metadata },
            );
        }
    }
}

/// Splits the shared index into each session's own lines, so that a title is shipped only with its
/// session.
fn titles(search: &mut SearchContext) -> HashMap<String, Vec<u8>> {
    #[derive(Deserialize)]
    struct IndexLine {
        id: String,
    }
    let path = search.root.join(TITLES);
    let bytes =
        std::fs::read(&path).map_err(|cause| search.report_error(&path, cause)).unwrap_or_default();
    let mut titles: HashMap<String, Vec<u8>> = HashMap::new();
    for line in
        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).split(|byte| *byte == b'\n')
    {
        if let Ok(IndexLine { id }) = serde_json::from_slice(line) {
            titles.entry(id).or_default().extend([line, b"\n"].concat());
        }
    }
    titles
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let first = file.first();
    let head = if first["type"] == "session_meta" {
        &first["payload"]
    } else {
        first.get("instructions").and(Some(first))?
    };
    let session_id = head["id"].as_str()?;
    let name = file.name();
    if Rollout::continuation(&name).is_none_or(|rollout| rollout.thread_id != session_id) {
        return file.add_as(search, session_id, None);
    }
    // The thread's first file goes by the same id.
    let identity = SourceIdentity {
        name: name.trim_end_matches(".jsonl"),
        ..SourceIdentity::transcript(session_id)
    };
    search.add(&name, Content::File(file.path.into()), identity);
    Some(())
}
