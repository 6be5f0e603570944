//! Matches a commit by its files, where a transcript does not show their lines.

use std::collections::{BTreeMap, HashSet};

use rookery_common::ids::SessionId;
use rookery_protocol::text::pluralize;
use rookery_protocol::trace::{ChangedFile, EvidenceKind};
use rookery_transcript::changes::Extent;

use super::{CommitMatcher, HOUR, MatchesBySession, SessionClue};
use crate::clue::{ClueKey, ClueKind};
use crate::clue_set::{is_same_file, vacated_paths};

impl<'a> CommitMatcher<'a> {
    /// Finds the commands that moved, deleted, copied or rewrote the commit's files.
    pub(super) fn by_commands(&self, matches: &mut MatchesBySession) {
        let share = 1.0 / self.commit.files.len() as f64;
        for file in &self.commit.files {
            let (source, score, detail) = if let Some(source) = self.removal_of(file) {
                let detail = match &file.old_path {
                    Some(old) => format!("it moved {old} to {}", file.path),
                    None => format!("it deleted {}", file.path),
                };
                (source, share / 2.0, detail)
            } else if let Some(source) = self.rewrite_of(file) {
                (source, share / 4.0, format!("its command wrote to {}", file.path))
            } else {
                continue;
            };
            self.add_evidence(matches, source, EvidenceKind::File, 0.0, detail);
            matches.entry(source.0.top).or_default().score += score;
        }
    }

    fn removal_of(&self, file: &ChangedFile) -> Option<SessionClue<'a>> {
        let removals = vacated_paths(file).enumerate().flat_map(|(depth, vacated)| {
            self.clues.about(ClueKey::file(vacated)).filter(move |source| {
                matches!(&source.1.kind, ClueKind::Deleted { path } if is_same_file(path, vacated))
                    && self.is_recent(*source)
                    && (depth == 0 || self.seconds_since_parent(*source) >= 0)
            })
        });
        removals.max_by_key(|(_, clue)| clue.time)
    }

    /// Such a command leaves no lines to compare, so it counts only if no commit came in between,
    /// and no other edit explains the file.
    fn rewrite_of(&self, file: &'a ChangedFile) -> Option<SessionClue<'a>> {
        let rewrites = self.clues.about(ClueKey::file(&file.path)).filter(|source| {
            let seconds = self.seconds_since_parent(*source);
            let is_rewrite = match &source.1.kind {
                ClueKind::Copied { to, .. } => seconds >= 0 && is_same_file(to, &file.path),
                ClueKind::Edited(edit) => {
                    // Lines that it does show have not matched, so they may be the parent's.
                    let min_seconds = edit.added.iter().next().map_or(0, |_| 1);
                    let is_empty_file = file.is_new && file.added.is_empty() && min_seconds == 0;
                    (edit.extent == Extent::Unknown || is_empty_file)
                        && seconds >= min_seconds
                        && is_same_file(&edit.path, &file.path)
                }
                _ => false,
            };
            is_rewrite && !file.is_deleted && self.is_recent(*source)
        });
        rewrites.max_by_key(|(_, clue)| clue.time).filter(|_| self.writers(file).is_empty())
    }

    fn seconds_since_parent(&self, (_, clue): SessionClue) -> i64 {
        self.commit.parent_time.map_or(i64::MAX, |parent| clue.time - parent.as_second())
    }

    /// For work that a transcript does not show line by line: the session that, in the day before,
    /// edited most of these files. One file alone counts only if the commit reworks its lines there.
    pub(super) fn by_files(&self, matches: &mut MatchesBySession) {
        let mut edited: BTreeMap<SessionId, (HashSet<&str>, bool, SessionClue)> = BTreeMap::new();
        for file in self.commit.files.iter().filter(|_| self.commit.id.is_some()) {
            let removed: HashSet<_> =
                file.removed.iter().filter(|line| line.weight() > 1).collect();
            for source @ (session, clue) in
                self.edits_of(file).into_iter().filter(|source| self.is_recent(*source))
            {
                let (files, is_reworked, latest) =
                    edited.entry(session.top).or_insert((HashSet::new(), false, source));
                files.insert(&file.path);
                *is_reworked |= clue
                    .edit()
                    .is_some_and(|edit| edit.added.iter().any(|line| removed.contains(&line)));
                *latest = std::cmp::max_by_key(*latest, source, |source| source.1.time);
            }
        }
        let distinctive =
            edited.into_values().filter(|(files, is_reworked, _)| *is_reworked || files.len() > 1);
        let scored = distinctive.map(|(files, _, latest)| {
            (files.len() as i64, (self.authored() - latest.1.time).max(0), latest)
        });
        if let Some((files, seconds, latest)) =
            scored.max_by_key(|(files, seconds, _)| files * 100 * HOUR / (HOUR + seconds))
        {
            let detail = format!(
                "no line matches, but it edited {files} of the commit's {} until {} before",
                pluralize(self.commit.files.len() as u64, "file"),
                pluralize(seconds as u64 / 60, "minute")
            );
            self.add_evidence(matches, latest, EvidenceKind::File, 0.01, detail);
        }
    }
}
