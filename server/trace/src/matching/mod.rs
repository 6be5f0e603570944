//! Decides which sessions are behind one commit. It does no I/O.

mod files;
mod lines;

use std::collections::BTreeMap;

use rookery_common::ids::SessionId;
use rookery_protocol::trace::{
    CommitDescription, Confidence, Evidence, EvidenceKind, LineFingerprint, merge_subject,
};

pub use self::lines::Writer;
use crate::clue::{Clue, ClueKey, ClueKind};
use crate::clue_set::{ClueSession, ClueSet, may_be_same_repo, subjects};

/// Seconds by which clocks, and a command's start and end, may differ.
const CLOCK_SKEW: i64 = 300;
const HOUR: i64 = 3600;
/// Work is seldom committed later than this.
pub const MAX_COMMIT_DELAY: i64 = 30 * 24 * HOUR;
/// Seconds by which an edit may seem to follow the commit that holds it.
const ROUNDING: i64 = 5;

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

impl<'a> CommitMatcher<'a> {
    pub fn matches(&self) -> MatchesBySession {
        let mut matches = MatchesBySession::new();
        self.by_id(&mut matches);
        self.by_lines(&mut matches);
        self.by_commands(&mut matches);
        self.by_subject(&mut matches);
        if matches.is_empty() {
            self.by_plan(&mut matches);
        }
        if matches.is_empty() {
            self.by_files(&mut matches);
        }
        matches
    }

    pub fn authored(&self) -> i64 {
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
                    || id.len() > 16 && subject.is_none()
                    || *subject == own_subject
                    || (clue.time - self.committed()).abs() < HOUR;
                if is_plausible && (id.starts_with(wanted) || wanted.starts_with(id)) {
                    let (kind, score, detail) = match clue.number.is_some() || subject.is_some() {
                        _ if index > 0 => (
                            EvidenceKind::Patch,
                            4.0,
                            format!(
                                "it made {}, which has the same patch",
                                id.get(..7).unwrap_or(id)
                            ),
                        ),
                        true => {
                            (EvidenceKind::Commit, 10.0, "its git command made the commit".into())
                        }
                        false => (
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
        let is_merge = merge_subject(&self.commit.subject).is_some();
        let listed = self.commit.body.iter().map(|subject| (*subject, false));
        for (subject, is_own) in subjects(self.commit).map(|subject| (subject, true)).chain(listed)
        {
            for source @ (session, clue) in self.clues.about(ClueKey::subject(subject)) {
                if !matches!(clue.kind, ClueKind::Named) {
                    continue;
                }
                let is_simultaneous = is_own && (clue.time - self.authored()).abs() <= CLOCK_SKEW;
                let is_at_once = (clue.time - self.authored()).abs() <= ROUNDING
                    && may_be_same_repo(session, self.repo);
                let is_earlier = (self.committed() - MAX_COMMIT_DELAY
                    ..=self.committed() + CLOCK_SKEW)
                    .contains(&clue.time);
                let is_distinctive = (subject.weight() >= 4 || is_merge && is_simultaneous)
                    && may_be_same_repo(session, self.repo);
                let (score, detail) = match (is_simultaneous, is_own) {
                    (true, _)
                        if is_distinctive || is_at_once || matches.contains_key(&session.top) =>
                    {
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

    /// For a commit whose making the transcript does not show, such as a subagent's: the session
    /// that last wrote down its subject, in the day before.
    fn by_plan(&self, matches: &mut MatchesBySession) {
        let distinctive = subjects(self.commit).chain(self.commit.body.iter().copied());
        let plans = distinctive.filter(|subject| subject.weight() >= 4);
        let plans = plans.flat_map(|subject| self.clues.about(ClueKey::subject(subject)));
        let plans = plans
            .filter(|source| matches!(source.1.kind, ClueKind::Planned) && self.is_recent(*source));
        if let Some(latest) = plans.max_by_key(|(_, clue)| clue.time) {
            let detail = "it planned a commit with this subject".into();
            self.add_evidence(matches, latest, EvidenceKind::Plan, 0.05, detail);
        }
    }

    /// Whether the clue is from the day before the commit, and may be from its repository.
    fn is_recent(&self, (session, clue): SessionClue) -> bool {
        (self.authored() - 24 * HOUR..=self.authored() + ROUNDING).contains(&clue.time)
            && may_be_same_repo(session, self.repo)
    }

    fn has_edited(&self, top: SessionId) -> bool {
        let mut edits = self.commit.files.iter().flat_map(|file| self.edits_of(file));
        edits.any(|(session, _)| session.top == top)
    }
}
