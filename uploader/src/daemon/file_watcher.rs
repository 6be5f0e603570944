//! Watches the harnesses' folders for changes. This only makes uploads quicker, because the
//! periodic scan finds whatever it misses.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

use notify::event::{EventKind, ModifyKind};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use rookery_protocol::Agent;

use super::DaemonEvent;
use crate::discover::{self, WatchedFolder};
use crate::error::Result;
use crate::platform::FileStatus;

pub struct FileWatcher {
    watcher: Result<RecommendedWatcher, String>,
    wanted: Vec<(Agent, WatchedFolder)>,
    /// For each watched folder, its file id when the watch began, and the error if the watch
    /// failed.
    active: HashMap<PathBuf, (u64, Option<String>)>,
}

impl FileWatcher {
    pub fn new(daemon_events: Sender<DaemonEvent>) -> Self {
        let wanted = || {
            discover::agents().into_iter().flat_map(|agent| {
                discover::watched(agent).into_iter().flatten().map(move |watched| (agent, watched))
            })
        };
        // Some systems report paths with their links resolved.
        let spellings =
            |folder: PathBuf| [folder.canonicalize().ok(), Some(folder)].into_iter().flatten();
        let owners: Vec<(PathBuf, Agent)> = wanted()
            .flat_map(|(agent, watched)| {
                spellings(watched.folder).map(move |folder| (folder, agent))
            })
            .collect();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                return drop(daemon_events.send(DaemonEvent::Recheck));
            };
            if matches!(
                event.kind,
                EventKind::Access(_)
                    | EventKind::Remove(_)
                    | EventKind::Modify(ModifyKind::Metadata(_))
            ) {
                return;
            }
            // Merely reading a SQLite store writes to its shared memory.
            for path in
                event.paths.into_iter().filter(|path| !path.to_string_lossy().ends_with("-shm"))
            {
                if let Some((_, agent)) = owners.iter().find(|(folder, _)| path.starts_with(folder))
                {
                    let _ = daemon_events.send(DaemonEvent::Changed(*agent, path));
                }
            }
        });
        Self {
            watcher: watcher.map_err(|error| error.to_string()),
            wanted: wanted().collect(),
            active: HashMap::new(),
        }
    }

    /// Watches folders that have appeared or been replaced, and returns their harnesses.
    pub fn watch_new_folders(&mut self) -> Vec<Agent> {
        let mut appeared = Vec::new();
        for (agent, WatchedFolder { folder, recursive }) in &self.wanted {
            let Ok(inode) = folder.metadata().map(|metadata| FileStatus::of(&metadata).id) else {
                self.active.remove(folder);
                continue;
            };
            if self.active.get(folder).is_none_or(|(watched, _)| *watched != inode) {
                let mode =
                    if *recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
                let failure = self
                    .watcher
                    .as_mut()
                    .ok()
                    .and_then(|watcher| watcher.watch(folder, mode).err());
                self.active.insert(folder.clone(), (inode, failure.map(|error| error.to_string())));
                appeared.push(*agent);
            }
        }
        appeared
    }

    pub fn failure(&self) -> Option<String> {
        self.watcher
            .as_ref()
            .err()
            .or_else(|| self.active.values().find_map(|(_, failure)| failure.as_ref()))
            .cloned()
    }
}
