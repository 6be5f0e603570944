//! Puts a session's files back. All are fetched and checked before the first is written.
//!
//! The bytes stay as archived, so the server knows every record again when they are synced.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use rookery_protocol::resume::SessionFiles;
use rookery_protocol::rollout::Rollout;
use rookery_protocol::{Agent, Code, SourceRole, presence, text};
use serde::Serialize;

use super::compare::{self, Comparison};
use super::layout::Layout;
use crate::archive::{self, StagedFile, unsafe_path};
use crate::discover;
use crate::error::{Result, io_problem};
use crate::http::Client;

#[derive(Default, Serialize)]
pub struct Restored {
    pub written: Vec<PathBuf>,
    pub appended: Vec<PathBuf>,
    /// Those that were here already.
    pub kept: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Restored {
    /// Whether a Codex thread that was here already has gained a file. Codex remembers in a
    /// database of its own which file of a thread is the current one.
    fn adds_revert(&self) -> bool {
        fn rollouts(paths: &[PathBuf]) -> impl Iterator<Item = Rollout<'_>> {
            paths.iter().filter_map(|path| Rollout::of_path(path.to_str()?))
        }
        rollouts(&self.written).any(|new| {
            let mut older = rollouts(&self.kept).chain(rollouts(&self.appended));
            new.is_continuation && older.any(|old| old.thread_id == new.thread_id)
        })
    }
}

pub struct Restore<'a> {
    pub client: &'a Client,
    pub directory: &'a str,
    /// Whether to add to a transcript that is here but lacks later turns.
    pub append: bool,
    /// What continues the session, for a hint.
    pub command: &'a str,
}

struct Fetched {
    staged: StagedFile,
    target: PathBuf,
    /// `None` when no such file is here.
    comparison: Option<Comparison>,
}

impl Restore<'_> {
    pub fn run(&self, session: &SessionFiles) -> Result<Restored> {
        let id = &session.session_id;
        if !presence::is_id(id) || id.starts_with(['-', '.']) {
            return Err(unsafe_path(id));
        }
        let root = discover::root(session.agent)?;
        let layout = match session.agent {
            Agent::Codex => Layout::codex(&root),
            _ => Layout::claude(&root, self.directory),
        };
        let mut fetched = Vec::new();
        let mut waiting = vec![session.clone()];
        let mut known = HashSet::from([id.clone()]);
        let mut sources = HashSet::new();
        let mut bases = Vec::new();
        while let Some(mut next) = waiting.pop() {
            let address = next.address.clone();
            next.files.sort_by_key(|file| (file.address != address, file.role));
            for file in next.files.iter().filter(|file| sources.insert(file.source)) {
                let Some(target) = layout.target_path(&next, file)? else { continue };
                let staged =
                    StagedFile::write(&root, |sink| archive::download(self.client, file, sink))?;
                let comparison = match (target.symlink_metadata(), file.role) {
                    (Err(_), _) => None,
                    (_, SourceRole::Transcript) => Some(
                        compare::compare(&target, staged.path())
                            .map_err(io_problem("read", &target))?,
                    ),
                    _ => Some(Comparison::Current),
                };
                if let Some(base) =
                    history_base(staged.path()).filter(|_| session.agent == Agent::Codex)
                {
                    // A rollout that a revert began has an id of its own, which names no session.
                    for id in [base.rollout_id.clone()].into_iter().chain(base.forked_from) {
                        if known.insert(id.clone()) {
                            waiting.extend(self.thread(&id)?);
                        }
                    }
                    bases.push(base.rollout_id);
                }
                fetched.push(Fetched { staged, target, comparison });
            }
        }
        bases.iter().try_for_each(|base| check_base(base, &layout, &fetched))?;
        fetched.iter().try_for_each(|file| self.check(file))?;

        let mut restored = Restored::default();
        let archived = session.main().map_or(0, |file| file.bytes);
        for twin in layout.copies_in_other_projects(id) {
            if twin.metadata().is_ok_and(|metadata| metadata.len() > archived) {
                let warning = format!(
                    "{} has turns that this copy lacks; `rookery sync` archives them",
                    twin.display()
                );
                restored.warnings.push(warning);
            }
        }
        // The main file comes last, so the harness never finds it without the others.
        for Fetched { staged, target, comparison } in fetched.into_iter().rev() {
            if target.starts_with(root.join("archived_sessions")) {
                let name = target.file_name().unwrap_or_default().display();
                restored.warnings.push(format!("Codex has archived {name}; unarchive it there"));
            }
            match comparison {
                None if staged.publish(&target)? => restored.written.push(target),
                Some(Comparison::Behind(length)) => {
                    compare::append_missing(&target, staged.path(), length)
                        .map_err(io_problem("add to", &target))?;
                    restored.appended.push(target);
                }
                _ => restored.kept.push(target),
            }
        }
        if restored.adds_revert() {
            let warning = "it was reverted on another device, and Codex may still open the older \
                           file that is here; if so, use `rookery handoff SESSION`";
            restored.warnings.push(warning.into());
        }
        Ok(restored)
    }

    /// Finds the transcripts of a Codex thread that holds a fork's history.
    fn thread(&self, id: &str) -> Result<Option<SessionFiles>> {
        let mut thread = match archive::files(self.client, id, None) {
            Err(problem) if problem.code == Code::NotFound => return Ok(None),
            answer => answer?,
        };
        thread.files = thread.files.iter().filter(|file| thread.is_main(file)).cloned().collect();
        Ok((thread.own && thread.agent == Agent::Codex && thread.session_id == id)
            .then_some(thread))
    }

    fn check(&self, Fetched { target, comparison, .. }: &Fetched) -> Result<()> {
        let (state, remedy) = match comparison {
            None | Some(Comparison::Current) => return Ok(()),
            Some(Comparison::Diverged) => {
                ("differs from the archived copy", "sync, move it away and repeat")
            }
            Some(_) if compare::is_compressed(target) => {
                ("lacks later turns", "move it away and repeat")
            }
            Some(_) if self.append => return Ok(()),
            Some(_) => ("lacks later turns", "repeat with `--append` to add them"),
        };
        Err(Code::Conflict.because(
            format!("{} exists and {state}, so nothing was written", target.display()),
            format!("{remedy}; or continue what is here: {}", self.command),
        ))
    }
}

/// The rollout that holds the history before a fork or a revert, which Codex does not copy.
struct HistoryBase {
    rollout_id: String,
    forked_from: Option<String>,
}

fn history_base(rollout: &Path) -> Option<HistoryBase> {
    let header = BufReader::new(File::open(rollout).ok()?).lines().next()?.ok()?;
    let header: serde_json::Value =
        serde_json::from_str(header.trim_start_matches('\u{feff}')).ok()?;
    let text = |pointer| header.pointer(pointer)?.as_str().map(String::from);
    Some(HistoryBase {
        rollout_id: text("/payload/history_base/thread_id")?,
        forked_from: text("/payload/forked_from_id"),
    })
}

/// Fails unless the rollout with this id has been fetched, or is on this device already.
fn check_base(id: &str, layout: &Layout, fetched: &[Fetched]) -> Result<()> {
    let Layout::Codex { present, .. } = layout else { return Ok(()) };
    let paths = fetched.iter().map(|file| &file.target).chain(present.values());
    if paths.filter_map(|path| Rollout::of_path(path.to_str()?)).any(|rollout| rollout.id == id) {
        return Ok(());
    }
    Err(Code::NotFound.because(
        format!(
            "its earlier history is in rollout {}, which is not archived",
            text::one_line(id, 80)
        ),
        "sync that session from its device, or use `rookery handoff SESSION`",
    ))
}
