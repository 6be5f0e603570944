//! Matches a commit by the lines that it adds and removes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rookery_common::ids::SessionId;
use rookery_protocol::text::pluralize;
use rookery_protocol::trace::{ChangedFile, EvidenceKind, LineFingerprint};
use rookery_transcript::changes::Extent;

use super::{
    CLOCK_SKEW, CommitMatcher, HOUR, MAX_COMMIT_DELAY, MatchesBySession, ROUNDING, SessionClue,
};
use crate::clue::{Clue, ClueKey, ClueKind, EditClue};
use crate::clue_set::{content_topics, is_same_file, may_be_same_repo};

/// Less text than this could be anyone's.
const MIN_WEIGHT: u32 = 6;
const MAX_FILES_CITED: usize = 3;

/// A line that is added (true) or removed.
type ChangedLine = (bool, LineFingerprint);

/// The edit that added or removed a line.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub source: SessionClue<'a>,
    /// All that the edit changed is in the commit.
    pub is_whole: bool,
    /// All that the edit added is in the commit. What it removed may never have been committed.
    pub has_all_added: bool,
}

/// A top session's part in one file.
struct FileShare<'a> {
    path: &'a str,
    weight: u32,
    lines: u64,
    /// The edit that wrote most of it, and how much.
    largest: (SessionClue<'a>, u32),
}

impl<'a> CommitMatcher<'a> {
    /// The edits of a file, under any name that it has had.
    pub(super) fn edits_of(&self, file: &'a ChangedFile) -> Vec<SessionClue<'a>> {
        let mut edits: Vec<_> = self.edits_at(&file.path).collect();
        let copies = self
            .clues
            .about(ClueKey::file(&file.path))
            .filter(|source| self.is_in_period(source.1));
        let mut names: BTreeSet<&str> = copies
            .filter_map(|(_, clue)| match &clue.kind {
                ClueKind::Copied { from, to } if is_same_file(to, &file.path) => Some(&**from),
                _ => None,
            })
            .chain(file.old_path.as_deref())
            .collect();
        names.extend(edits.is_empty().then(|| self.name_by_content(file)).flatten());
        edits.extend(names.into_iter().flat_map(|name| self.edits_at(name)));
        edits
    }

    fn edits_at(&self, path: &'a str) -> impl Iterator<Item = SessionClue<'a>> {
        self.clues.about(ClueKey::file(path)).filter(move |(_, clue)| {
            self.is_in_period(clue)
                && clue.edit().is_some_and(|edit| is_same_file(&edit.path, path))
        })
    }

    fn is_in_period(&self, clue: &Clue) -> bool {
        (self.authored() - MAX_COMMIT_DELAY..=self.committed() + CLOCK_SKEW).contains(&clue.time)
    }

    /// Where a new file was written, if it was renamed before git saw it.
    fn name_by_content(&self, file: &ChangedFile) -> Option<&'a str> {
        let own: HashSet<_> = file.added.iter().copied().collect();
        let own_weight: u32 = own.iter().map(|line| line.weight()).sum();
        let is_alike = |edit: &EditClue| {
            let shared = edit.added.iter().filter(|line| own.contains(line));
            let shared: u32 = shared.map(LineFingerprint::weight).sum();
            let written: u32 = edit.added.iter().map(LineFingerprint::weight).sum();
            shared >= MIN_WEIGHT && 3 * shared >= 2 * own_weight.max(written)
        };
        let mut candidates = content_topics(file).flat_map(|topic| self.clues.about(topic));
        candidates.find_map(|(session, clue)| {
            let ClueKind::Wrote { path } = &clue.kind else { return None };
            let mut edits = self.edits_at(path).filter_map(|(_, clue)| clue.edit());
            (may_be_same_repo(session, self.repo) && edits.any(is_alike)).then_some(&**path)
        })
    }

    /// For each line that the commit adds or removes, the edits that did so. The likeliest is first:
    /// the last before it was authored, else the first after. An edit counts only if much of it is
    /// in the commit, or much of the commit in it; any two changes share a few common lines.
    pub fn writers(&self, file: &'a ChangedFile) -> HashMap<ChangedLine, Vec<Writer<'a>>> {
        let lines: HashSet<ChangedLine> =
            changed_lines(file.added.iter().copied(), file.removed.iter().copied()).collect();
        let whole = weight(lines.iter());
        let authored = self.authored();
        let distance = |clue: &Clue| {
            // Writing a whole file also repeats the lines that earlier edits made.
            let may_repeat = clue.edit().is_some_and(|edit| edit.extent == Extent::WholeFile);
            let seconds = (authored - clue.time).abs();
            (clue.time > authored + ROUNDING, may_repeat, seconds, std::cmp::Reverse(clue.number))
        };
        let changes: HashSet<_> = file.replacements.iter().map(|line| line.change).collect();
        let in_unnamed_files =
            changes.into_iter().flat_map(|change| self.clues.about(ClueKey::replacement(change)));
        let in_unnamed_files = in_unnamed_files.filter(|source| self.is_recent(*source));
        let mut writers: HashMap<_, Vec<Writer>> = HashMap::new();
        for source @ (_, clue) in self.edits_of(file).into_iter().chain(in_unnamed_files) {
            let Some(edit) = clue.edit() else { continue };
            if edit.extent == Extent::WholeFile && clue.time > self.committed() + ROUNDING {
                continue;
            }
            let (mut shared, rest): (Vec<_>, Vec<_>) =
                changed_lines(edit.added.iter(), edit.removed.iter())
                    .partition(|line| lines.contains(line));
            let inside = weight(shared.iter());
            let outside = weight(rest.iter());
            if 3 * inside < inside + outside && 2 * inside < whole {
                shared.clear();
            }
            let replaced =
                file.replacements.iter().filter(|line| edit.replacements.contains(line.change));
            let replaced: Vec<_> =
                replaced.flat_map(|line| [(false, line.old), (true, line.new)]).collect();
            let is_whole = outside == 0 || !replaced.is_empty();
            let has_all_added = rest.iter().all(|(is_added, _)| !is_added);
            for line in shared.into_iter().chain(replaced).collect::<HashSet<_>>() {
                writers.entry(line).or_default().push(Writer { source, is_whole, has_all_added });
            }
        }
        for edits in writers.values_mut() {
            edits.sort_by_key(|writer| distance(writer.source.1));
        }
        writers
    }

    pub(super) fn by_lines(&self, matches: &mut MatchesBySession) {
        let mut whole = 0;
        let mut with_whole_edit = HashSet::new();
        let mut shares = BTreeMap::<SessionId, Vec<FileShare>>::new();
        for file in &self.commit.files {
            whole += weight(
                changed_lines(file.added.iter().copied(), file.removed.iter().copied())
                    .collect::<HashSet<_>>()
                    .iter(),
            );
            let mut edits: BTreeMap<_, (SessionClue, u32, u64)> = BTreeMap::new();
            for ((_, line), writers) in self.writers(file) {
                let Writer { source: source @ (session, clue), is_whole, .. } = writers[0];
                if is_whole && self.is_recent(source) && self.authored() - clue.time < HOUR {
                    with_whole_edit.insert(session.top);
                }
                let edit =
                    edits.entry((session.top, session.id, clue.number)).or_insert((source, 0, 0));
                edit.1 += line.weight();
                edit.2 += 1;
            }
            for ((top, ..), (source, weight, lines)) in edits {
                let own = shares.entry(top).or_default();
                match own.last_mut().filter(|share| share.path == file.path) {
                    None => own.push(FileShare {
                        path: &file.path,
                        weight,
                        lines,
                        largest: (source, weight),
                    }),
                    Some(share) => {
                        share.weight += weight;
                        share.lines += lines;
                        share.largest =
                            std::cmp::max_by_key(share.largest, (source, weight), |edit| edit.1);
                    }
                }
            }
        }
        for (top, mut files) in shares {
            files.sort_by_key(|share| std::cmp::Reverse(share.weight));
            let own: u32 = files.iter().map(|share| share.weight).sum();
            let is_recent = |share: &FileShare| {
                (share.largest.0.1.time - self.authored()).abs() < HOUR
                    && may_be_same_repo(share.largest.0.0, self.repo)
            };
            // A little text will do if it is most of the commit and was only just written.
            let is_enough = own >= MIN_WEIGHT && (own >= 10 * MIN_WEIGHT || 10 * own >= whole)
                || 2 * own > whole && files.iter().any(is_recent);
            if is_enough || with_whole_edit.contains(&top) || matches.contains_key(&top) {
                for FileShare { path, lines, largest, .. } in files.iter().take(MAX_FILES_CITED) {
                    let detail =
                        format!("its edits match {} of {path}", pluralize(*lines, "changed line"));
                    self.add_evidence(matches, largest.0, EvidenceKind::Lines, 0.0, detail);
                }
                matches.entry(top).or_default().score += f64::from(own) / f64::from(whole);
            }
        }
    }
}

fn changed_lines(
    added: impl Iterator<Item = LineFingerprint>,
    removed: impl Iterator<Item = LineFingerprint>,
) -> impl Iterator<Item = (bool, LineFingerprint)> {
    added.map(|line| (true, line)).chain(removed.map(|line| (false, line)))
}

fn weight<'a>(lines: impl Iterator<Item = &'a (bool, LineFingerprint)>) -> u32 {
    lines.map(|(_, line)| line.weight()).sum()
}
