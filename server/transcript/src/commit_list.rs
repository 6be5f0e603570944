//! The commits of a session, put together from evidence that may give only an id or a subject.

use serde::{Deserialize, Serialize};

use crate::tool::commits::is_same_subject;
use crate::{Effect, Key};

const MAX_COMMITS: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    /// Empty if git never printed it.
    pub id: String,
    pub subject: String,
    /// For a quiet commit, the message that showed it. That message may come again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    message: Option<Key>,
}

impl Commit {
    pub fn new(id: &str, subject: &str) -> Self {
        Self { id: id.into(), subject: subject.into(), message: None }
    }

    fn has_id(&self, id: &str) -> bool {
        !self.id.is_empty() && (self.id.starts_with(id) || id.starts_with(&self.id))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitList(Vec<Commit>);

impl std::ops::Deref for CommitList {
    type Target = [Commit];

    fn deref(&self) -> &[Commit] {
        &self.0
    }
}

impl CommitList {
    /// Takes in the effects of one message. Repeating this changes nothing.
    pub fn observe(&mut self, message: Key, effects: &[Effect]) {
        if effects.is_empty() {
            return;
        }
        let is_repeated = self.iter().any(|commit| commit.message == Some(message));
        for effect in effects {
            match effect {
                Effect::CommittedQuietly { subject } if !is_repeated => {
                    self.push(Commit { message: Some(message), ..Commit::new("", subject) });
                }
                Effect::Committed { id, subject } => {
                    // A harness may report the id of a quiet commit, without its subject.
                    let quiet = self.iter().rfind(|commit| commit.message == Some(message));
                    let given =
                        quiet.filter(|_| subject.is_empty()).map(|quiet| quiet.subject.clone());
                    self.add(id, given.as_ref().unwrap_or(subject));
                }
                _ => {}
            }
        }
    }

    /// Adds a commit whose id is known, or completes what is known of it.
    pub fn add(&mut self, id: &str, subject: &str) {
        let by_id = self.iter().position(|commit| commit.has_id(id));
        let by_subject = || {
            self.iter().rposition(|commit| {
                commit.id.is_empty() && is_same_subject(&commit.subject, subject)
            })
        };
        let Some(known) = by_id.or_else(by_subject).map(|index| &mut self.0[index]) else {
            return self.push(Commit::new(id, subject));
        };
        if known.id.is_empty() {
            known.id = id.into();
        }
        if !subject.is_empty() {
            known.subject = subject.into();
        }
    }

    /// Adds the commits of another list, which may describe some of the same ones.
    pub fn merge(&mut self, other: &Self) {
        let own = self.len();
        // Hooks once recorded no subject, so only the order can pair their commits.
        let nameless = |commit: &&Commit| {
            commit.subject.is_empty() && !self.iter().any(|own| own.has_id(&commit.id))
        };
        let nameless: Vec<_> = other.iter().filter(nameless).collect();
        let quiet: Vec<_> = self.0.iter_mut().filter(|commit| commit.id.is_empty()).collect();
        if quiet.len() == nameless.len() {
            quiet.into_iter().zip(nameless).for_each(|(own, other)| own.id.clone_from(&other.id));
        }
        for commit in other.iter() {
            if !commit.id.is_empty() {
                self.add(&commit.id, &commit.subject);
            } else if !self[..own]
                .iter()
                .any(|known| is_same_subject(&commit.subject, &known.subject))
            {
                self.push(commit.clone());
            }
        }
    }

    fn push(&mut self, commit: Commit) {
        if self.len() < MAX_COMMITS {
            self.0.push(commit);
        }
    }
}
