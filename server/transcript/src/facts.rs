//! What a source says about its session as a whole.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text::{label, path};
use crate::{Key, Tokens};

const MAX_BRANCHES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub title: Option<String>,
    /// The first working directory.
    pub cwd: Option<String>,
    /// The latest working directory.
    pub directory: Option<String>,
    /// The repository's remote, as the harness recorded it.
    pub remote: Option<String>,
    /// Each branch once, in the order seen.
    pub branches: Vec<String>,
    /// The latest branch. It is empty while the session is known to be on none.
    pub branch: Option<String>,
    /// For a subagent, the harness's id of the session that started it.
    pub parent: Option<String>,
    pub forked_from: Option<String>,
    /// For a subagent, the parent's tool call that started it.
    pub spawned_by: Option<Key>,
    /// The latest model.
    pub model: Option<String>,
    /// The latest version of the harness.
    pub version: Option<String>,
    /// All that it used, where a harness keeps no count for each reply.
    pub totals: Option<Tokens>,
    /// The first time in the file, on whatever record.
    pub born_at: Option<Timestamp>,
}

impl Facts {
    /// Takes whatever `newer` knows, except that the first directory and time stay the first.
    pub fn overlay(&mut self, newer: &Self) {
        newer.branches.iter().for_each(|branch| self.list_branch(branch));
        for (known, newer) in [
            (&mut self.directory, &newer.directory),
            (&mut self.branch, &newer.branch),
            (&mut self.title, &newer.title),
            (&mut self.remote, &newer.remote),
            (&mut self.parent, &newer.parent),
            (&mut self.forked_from, &newer.forked_from),
            (&mut self.model, &newer.model),
            (&mut self.version, &newer.version),
        ] {
            *known = newer.clone().or(known.take());
        }
        self.spawned_by = newer.spawned_by.or(self.spawned_by);
        self.totals = newer.totals.or(self.totals);
        self.cwd = self.cwd.take().or_else(|| newer.cwd.clone());
        self.born_at = self.born_at.or(newer.born_at);
    }

    /// Notes the working directory that the session is in now, unless it is blank.
    pub(crate) fn enter(&mut self, directory: &str) {
        if self.directory.as_deref() != Some(directory) {
            self.directory = path(directory).or(self.directory.take());
            self.cwd = self.cwd.take().or_else(|| self.directory.clone());
        }
    }

    /// Notes the branch that the session is on now, unless it is blank.
    pub(crate) fn add_branch(&mut self, branch: &str) {
        update(&mut self.branch, branch);
        self.list_branch(branch);
    }

    /// Notes the branch that the session is on now, where a blank one means that it is on none.
    pub(crate) fn set_branch(&mut self, branch: &str) {
        if branch.trim().is_empty() {
            self.branch = Some(String::new());
        }
        self.add_branch(branch);
    }

    fn list_branch(&mut self, branch: &str) {
        let is_new = |branch: &str| self.branches.iter().all(|known| known != branch);
        if self.branches.len() < MAX_BRANCHES && is_new(branch) {
            let branch = label(branch).filter(|branch| is_new(branch));
            self.branches.extend(branch);
        }
    }
}

/// Replaces a fact, unless the new value is blank.
pub fn update(fact: &mut Option<String>, value: &str) {
    if fact.as_deref() != Some(value) {
        *fact = label(value).or(fact.take());
    }
}
