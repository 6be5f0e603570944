//! Decides which sessions are behind one commit. It does no I/O.

use std::collections::{BTreeMap, HashMap, HashSet};

use rookery_common::ids::SessionId;
use rookery_protocol::text::pluralize;
use rookery_protocol::trace::{
    ChangedFile, CommitDescription, Confidence, Evidence, EvidenceKind, LineFingerprint,
};

use crate::clue_set::{ClueSession, ClueSet, is_same_file, may_be_same_repo, subjects};
use crate::clues::{Clue, ClueKey, ClueKind};

/// Seconds by which clocks, and a command's start and end, may differ.
const CLOCK_SKEW: i64 = 300;
const HOUR: i64 = 3600;
/// Work is seldom committed later than this.
const MAX_COMMIT_DELAY: i64 = 30 * 24 * HOUR;
/// Less text than this could be anyone's.
const MIN_WEIGHT: u32 = 6;
const MAX_FILES_CITED: usize = 3;

/// The evidence for one top session, which includes the work of its subagents.
#[derive(Default)]
pub struct SessionMatch {
    /// Each piece of evidence adds up to 1, or more where it is conclusive.
    pub score: f64,
    pub evidence: Vec<Evidence>,
}

impl SessionMatch {
    pub fn confidence(&self) -> Confidence {
        let is_exact = self.evidence.iter().any(|evidence| {
            matches!(
                evidence.kind,
                EvidenceKind::Commit | EvidenceKind::Hook | EvidenceKind::PullRequest
            )
        });
        if is_exact { Confidence::Exact } else { Confidence::Likely }
    }
}

pub type MatchesBySession = BTreeMap<SessionId, SessionMatch>;
pub type SessionClue<'a> = (&'a ClueSession, &'a Clue);

pub struct CommitMatcher<'a> {
    pub clues: &'a ClueSet,
    pub repo: Option<&'a str>,
    pub commit: &'a CommitDescription,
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
    pub fn matches(&self) -> MatchesBySession {
        let mut matches = MatchesBySession::new();
        self.by_id(&mut matches);
        self.by_lines(&mut matches);
        self.by_subject(&mut matches);
        if matches.is_empty() {
            self.by_files(&mut matches);
        }
        matches
    }

    fn authored(&self) -> i64 {
        self.commit
            .author_time
            .or(self.commit.commit_time)
            .map_or_else(|| jiff::Timestamp::now().as_second(), |time| time.as_second())
    }

    fn committed(&self) -> i64 {
        self.commit.commit_time.map_or(i64::MIN, |time| time.as_second()).max(self.authored())
    }

    fn add_evidence(
        &self,
        matches: &mut MatchesBySession,
        (session, clue): SessionClue,
        kind: EvidenceKind,
        score: f64,
        detail: String,
    ) {
        let session_match = matches.entry(session.top).or_default();
        if kind == EvidenceKind::Lines
            || session_match.evidence.iter().all(|evidence| evidence.kind != kind)
        {
            session_match.score += score;
            session_match.evidence.push(Evidence {
                kind,
                address: session.address(clue),
                commit: self.commit.id.clone(),
                detail,
            });
        }
    }

    fn by_id(&self, matches: &mut MatchesBySession) {
        let own_subject = LineFingerprint::of(&self.commit.subject);
        for (index, wanted) in self.commit.id.iter().chain(&self.commit.twins).enumerate() {
            for source @ (_, clue) in self.clues.about(ClueKey::commit(wanted)) {
                let ClueKind::Committed { id, subject } = &clue.kind else { continue };
                // Seven digits can also begin another repository's commit.
                let is_plausible = index > 0
                    || own_subject.is_none()
                    || id.len() > 16
                    || *subject == own_subject
                    || (clue.time - self.committed()).abs() < HOUR;
                if is_plausible && (id.starts_with(wanted) || wanted.starts_with(id)) {
                    let (kind, score, detail) = match clue.number {
                        _ if index > 0 => (
                            EvidenceKind::Patch,
                            4.0,
                            format!(
                                "it made {}, which has the same patch",
                                id.get(..7).unwrap_or(id)
                            ),
                        ),
                        Some(_) => {
                            (EvidenceKind::Commit, 10.0, "its git command made the commit".into())
                        }
                        None => (
                            EvidenceKind::Hook,
                            10.0,
                            "a hook saw its command make the commit".into(),
                        ),
                    };
                    self.add_evidence(matches, source, kind, score, detail);
                }
            }
        }
    }

    /// A subject alone counts only at the commit's own time, which a rebase keeps.
    fn by_subject(&self, matches: &mut MatchesBySession) {
        let listed = self.commit.body.iter().map(|subject| (*subject, false));
        for (subject, is_own) in subjects(self.commit).map(|subject| (subject, true)).chain(listed)
        {
            for source @ (session, clue) in self.clues.about(ClueKey::subject(subject)) {
                let is_simultaneous = is_own && (clue.time - self.authored()).abs() <= CLOCK_SKEW;
                let is_earlier = (self.committed() - MAX_COMMIT_DELAY
                    ..=self.committed() + CLOCK_SKEW)
                    .contains(&clue.time);
                let is_distinctive = subject.weight() >= 4 && may_be_same_repo(session, self.repo);
                let (score, detail) = match (is_simultaneous, is_own) {
                    (true, _) if is_distinctive || matches.contains_key(&session.top) => {
                        (3.0, "it committed with this subject, at this author time")
                    }
                    _ if !is_earlier || !is_distinctive || !self.has_edited(session.top) => {
                        continue;
                    }
                    (_, true) => (0.3, "it committed with this subject"),
                    (_, false) => (0.1, "it committed with a subject that this message lists"),
                };
                self.add_evidence(matches, source, EvidenceKind::Subject, score, detail.into());
            }
        }
    }

    /// For work that a transcript does not show line by line: the session that, in the day before,
    /// edited most of these files. One file alone counts only if the commit reworks its lines there.
    fn by_files(&self, matches: &mut MatchesBySession) {
        let mut edited: BTreeMap<SessionId, (HashSet<&str>, bool, SessionClue)> = BTreeMap::new();
        let period = self.authored() - 24 * HOUR..=self.authored() + 5;
        for file in self.commit.files.iter().filter(|_| self.commit.id.is_some()) {
            let removed: HashSet<_> =
                file.removed.iter().filter(|line| line.weight() > 1).collect();
            for source @ (session, clue) in self.edits_of(file).filter(|source| {
                period.contains(&source.1.time) && may_be_same_repo(source.0, self.repo)
            }) {
                let (files, is_reworked, latest) =
                    edited.entry(session.top).or_insert((HashSet::new(), false, source));
                files.insert(&file.path);
                *is_reworked |= matches!(&clue.kind, ClueKind::Edited { added, .. } if added.iter().any(|line| removed.contains(&line)));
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

    fn has_edited(&self, top: SessionId) -> bool {
        self.commit
            .files
            .iter()
            .any(|file| self.edits_of(file).any(|(session, _)| session.top == top))
    }

    fn edits_of(&self, file: &'a ChangedFile) -> impl Iterator<Item = SessionClue<'a>> {
        let period = self.authored() - MAX_COMMIT_DELAY..=self.committed() + CLOCK_SKEW;
        self.clues.about(ClueKey::file(&file.path)).filter(move |(_, clue)| {
            period.contains(&clue.time)
                && matches!(&clue.kind, ClueKind::Edited { path, .. } if is_same_file(path, &file.path))
        })
    }

    /// For each line that the commit adds (true) or removes, the edit that did so: the last before
    /// it was authored, else the first after. An edit counts only if much of it is in the commit, or
    /// much of the commit in it; any two changes share a few common lines.
    pub fn writers(
        &self,
        file: &'a ChangedFile,
    ) -> HashMap<(bool, LineFingerprint), SessionClue<'a>> {
        let lines: HashSet<(bool, LineFingerprint)> =
            changed_lines(file.added.iter().copied(), file.removed.iter().copied()).collect();
        let whole = weight(lines.iter());
        let authored = self.authored();
        let distance = |clue: &Clue| {
            (clue.time > authored + 5, (authored - clue.time).abs(), std::cmp::Reverse(clue.number))
        };
        let mut writers: HashMap<_, SessionClue> = HashMap::new();
        for source @ (_, clue) in self.edits_of(file) {
            let ClueKind::Edited { added, removed, .. } = &clue.kind else { continue };
            let (shared, rest): (Vec<_>, Vec<_>) =
                changed_lines(added.iter(), removed.iter()).partition(|line| lines.contains(line));
            let inside = weight(shared.iter());
            let outside = weight(rest.iter());
            if 3 * inside >= inside + outside || 2 * inside >= whole {
                for line in shared {
                    let known = writers.entry(line).or_insert(source);
                    *known = std::cmp::min_by_key(*known, source, |(_, clue)| distance(clue));
                }
            }
        }
        writers
    }

    fn by_lines(&self, matches: &mut MatchesBySession) {
        let mut whole = 0;
        let mut shares = BTreeMap::<SessionId, Vec<FileShare>>::new();
        for file in &self.commit.files {
            whole += weight(
                changed_lines(file.added.iter().copied(), file.removed.iter().copied())
                    .collect::<HashSet<_>>()
                    .iter(),
            );
            let mut edits: BTreeMap<_, (SessionClue, u32, u64)> = BTreeMap::new();
            for ((_, line), source @ (session, clue)) in self.writers(file) {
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
            if is_enough || matches.contains_key(&top) {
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
