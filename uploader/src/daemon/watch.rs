//! File events. They only make things quicker: the sweep finds whatever they miss.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

use notify::event::{EventKind, ModifyKind};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use rookery_protocol::Agent;

use super::Signal;
use crate::discover::{self, Watched};

pub struct Watch {
    watcher: Result<RecommendedWatcher, String>,
    wanted: Vec<(Agent, Watched)>,
    /// The inode of each folder when its watch began, or why none could.
    begun: HashMap<PathBuf, (u64, Option<String>)>,
}

impl Watch {
    pub fn new(signals: Sender<Signal>) -> Self {
        let wanted = || {
            discover::agents().into_iter().flat_map(|agent| {
                discover::watched(agent).into_iter().flatten().map(move |it| (agent, it))
            })
        };
        // Some systems report paths with their links resolved.
        let spellings =
            |folder: PathBuf| [folder.canonicalize().ok(), Some(folder)].into_iter().flatten();
        let owners: Vec<(PathBuf, Agent)> = wanted()
            .flat_map(|(agent, it)| spellings(it.folder).map(move |it| (it, agent)))
            .collect();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                return drop(signals.send(Signal::Recheck));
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
                    let _ = signals.send(Signal::Changed(*agent, path));
                }
            }
        });
        Self {
            watcher: watcher.map_err(|error| error.to_string()),
            wanted: wanted().collect(),
            begun: HashMap::new(),
        }
    }

    /// Watches folders that have appeared or been replaced, and gives their harnesses.
    pub fn catch_up(&mut self) -> Vec<Agent> {
        let mut appeared = Vec::new();
        for (agent, Watched { folder, recursive }) in &self.wanted {
            let Ok(inode) = folder.metadata().map(|it| it.ino()) else {
                self.begun.remove(folder);
                continue;
            };
            if self.begun.get(folder).is_none_or(|(watched, _)| *watched != inode) {
                let mode =
                    if *recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
                let failure = self
                    .watcher
                    .as_mut()
                    .ok()
                    .and_then(|watcher| watcher.watch(folder, mode).err());
                self.begun.insert(folder.clone(), (inode, failure.map(|error| error.to_string())));
                appeared.push(*agent);
            }
        }
        appeared
    }

    pub fn failure(&self) -> Option<String> {
        self.watcher
            .as_ref()
            .err()
            .or_else(|| self.begun.values().find_map(|(_, failure)| failure.as_ref()))
            .cloned()
    }
}
