//! Claude Desktop's Cowork and local Code sessions: Claude Code's files, in a folder for each session.
//!
//! Cowork runs in a virtual machine, so its records name none of this device's folders. What was
//! shared with it is in a file beside that folder, which stays here.

use serde_json::Value;
use walkdir::WalkDir;

use super::store::folder;
use super::{Reach, Search, claude, read_json};

pub fn discover(search: &mut Search) {
    for (tree, is_cowork) in [("local-agent-mode-sessions", true), ("claude-code-sessions", false)]
    {
        let sessions =
            WalkDir::new(search.root.join(tree)).min_depth(3).max_depth(3).into_iter().flatten();
        for session in sessions.filter(|it| it.file_type().is_dir()) {
            let about = read_json(
                &session
                    .path()
                    .with_file_name(format!("{}.json", session.file_name().to_string_lossy())),
            );
            let (folders, reach) = if is_cowork { shared(&about) } else { local(&about) };
            let first = search.discovery.found.len();
            claude::discover(&mut Search {
                root: session.path().join(".claude"),
                discovery: search.discovery,
                ..*search
            });
            for found in &mut search.discovery.found[first..] {
                let top = found.source.within.as_ref().unwrap_or(&found.source.session_id);
                let is_described =
                    ["cliSessionId", "unarchivedCliSessionId"].iter().any(|it| about[it] == **top);
                (found.directories, found.reach) =
                    (folders.clone(), if is_described { reach } else { Reach::Unknown });
            }
        }
    }
}

fn shared(about: &Value) -> (Vec<String>, Reach) {
    let listed = |name: &str| about[name].as_array().into_iter().flatten();
    let folders: Option<Vec<_>> = listed("userSelectedFolders")
        .chain(listed("userApprovedFileAccessPaths"))
        .map(folder)
        .collect();
    match folders.filter(|it| !it.is_empty() && listed("fileDeleteApprovedMounts").next().is_none())
    {
        Some(folders) => (folders, Reach::Trees),
        None => (Vec::new(), Reach::Unknown),
    }
}

/// One that ran on another machine, or began in Cowork, is not known by its folder here.
fn local(about: &Value) -> (Vec<String>, Reach) {
    let is_local = ["sshConfig", "wslConfig", "importedFrom"].iter().all(|it| about[it].is_null());
    folder(&about["cwd"])
        .filter(|_| is_local)
        .map_or((Vec::new(), Reach::Unknown), |it| (vec![it], Reach::Named))
}
