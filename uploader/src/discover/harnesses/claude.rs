//! Finds Claude Code's sessions: `projects/SLUG/SESSION.jsonl`, and a folder of the same name with
//! subagents and long outputs.

use rookery_protocol::SourceRole::{Metadata, Output, Transcript};

use crate::discover::content::Content;
use crate::discover::loose_file::LooseFile;
use crate::discover::reading::first_json_string;
use crate::discover::search::{SearchContext, SourceIdentity};

/// Claude Code also saves images and documents as outputs. They cannot be redacted, so they stay on
/// the device.
const TEXT_OUTPUTS: &[&str] = &["txt", "json", "jsonl", "md", "log", "csv", "xml", "html"];

pub fn discover(search: &mut SearchContext) {
    search.each_file("projects", 7, |search, path, entry| {
        let content = Content::File(entry.path().into());
        let parts: Vec<&str> = path.split('/').skip(2).collect();
        let sniffed;
        let (session_id, within, role) = match parts[..] {
            [file] => match (subagent(file, ".jsonl"), file.strip_suffix(".jsonl")) {
                // Older versions put subagents beside the sessions.
                (Some(id), _) => {
                    sniffed = first_json_string(&content, "sessionId");
                    (id, sniffed.as_deref(), Transcript)
                }
                (None, Some(id)) if !id.is_empty() && !id.starts_with('.') => {
                    (id, None, Transcript)
                }
                _ => return,
            },
            [top, "subagents", .., file] => {
                match (subagent(file, ".jsonl"), subagent(file, ".meta.json")) {
                    (Some(id), _) => (id, Some(top), Transcript),
                    (_, Some(id)) => (id, Some(top), Metadata),
                    _ => return,
                }
            }
            [top, "tool-results", file] if is_text(file) && !entry.path_is_symlink() => {
                (top, None, Output)
            }
            _ => return,
        };
        search.add(&path, content, SourceIdentity { name: &path, session_id, within, role });
    });
}

fn subagent<'a>(file: &'a str, suffix: &str) -> Option<&'a str> {
    file.strip_prefix("agent-")?.strip_suffix(suffix).filter(|id| !id.is_empty())
}

fn is_text(file: &str) -> bool {
    file.rsplit_once('.').is_none_or(|(_, extension)| TEXT_OUTPUTS.contains(&extension))
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let record = file
        .records
        .iter()
        .find(|record| record["sessionId"].is_string() && record["uuid"].is_string())?;
    let session = record["sessionId"].as_str()?;
    match record["agentId"].as_str().filter(|_| record["isSidechain"] == true) {
        Some(subagent) => file.add_as(search, subagent, Some(session)),
        None => file.add_as(search, file.id_in_name().unwrap_or(session), None),
    }
}
