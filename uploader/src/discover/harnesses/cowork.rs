//! Finds Claude Desktop's Cowork and Code sessions. Each has Claude Code's files in a folder of its
//! own.
//!
//! Cowork runs in a virtual machine, so its records name none of this device's folders. A file
//! beside the session's folder lists what was shared with it. That file is never shipped.

use serde_json::Value;
use walkdir::WalkDir;

use super::claude;
use crate::discover::found::FolderAccess;
use crate::discover::reading::read_json;
use crate::discover::row_export::folder;
use crate::discover::search::SearchContext;

pub fn discover(search: &mut SearchContext) {
    for (tree, is_cowork) in [("local-agent-mode-sessions", true), ("claude-code-sessions", false)]
    {
        let sessions =
            WalkDir::new(search.root.join(tree)).min_depth(3).max_depth(3).into_iter().flatten();
        for session in sessions.filter(|entry| entry.file_type().is_dir()) {
            let about = read_json(
                &session
                    .path()
                    .with_file_name(format!("{}.json", session.file_name().to_string_lossy())),
            );
            let (folders, folder_access) = if is_cowork { shared(&about) } else { local(&about) };
            let first = search.discovery.found.len();
            claude::discover(&mut SearchContext {
                root: session.path().join(".claude"),
                discovery: search.discovery,
                ..*search
            });
            for found in &mut search.discovery.found[first..] {
                let top = found.source.within.as_ref().unwrap_or(&found.source.session_id);
                let is_described = ["cliSessionId", "unarchivedCliSessionId"]
                    .iter()
                    .any(|field| about[field] == **top);
                found.directories = folders.clone();
                found.folder_access =
                    if is_described { folder_access } else { FolderAccess::Unknown };
            }
        }
    }
}

fn shared(about: &Value) -> (Vec<String>, FolderAccess) {
    let listed = |name: &str| about[name].as_array().into_iter().flatten();
    let folders: Option<Vec<_>> = listed("userSelectedFolders")
        .chain(listed("userApprovedFileAccessPaths"))
        .map(folder)
        .collect();
    match folders.filter(|folders| {
        !folders.is_empty() && listed("fileDeleteApprovedMounts").next().is_none()
    }) {
        Some(folders) => (folders, FolderAccess::WholeTrees),
        None => (Vec::new(), FolderAccess::Unknown),
    }
}

/// The folder of a Code session. It counts as unknown if the session ran on another machine or
/// began in Cowork.
fn local(about: &Value) -> (Vec<String>, FolderAccess) {
    let is_local =
        ["sshConfig", "wslConfig", "importedFrom"].iter().all(|field| about[field].is_null());
    folder(&about["cwd"])
        .filter(|_| is_local)
        .map_or((Vec::new(), FolderAccess::Unknown), |cwd| (vec![cwd], FolderAccess::Named))
}
