//! Reads the values of a query's filters: its period, and its globs.

use std::ops::Range;

use jiff::Timestamp;
use rookery_common::times;
use rookery_protocol::query::Filters;
use rookery_protocol::{Problem, repo};

pub const MAX_VALUES: usize = 100;

pub struct Period {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn of(filters: &Filters) -> Result<Self, Problem> {
        let now = Timestamp::now();
        Ok(Self {
            since: times::parse("since", filters.since.as_deref(), now)?,
            until: times::parse("until", filters.until.as_deref(), now)?,
        })
    }

    pub fn range(&self) -> Range<Timestamp> {
        self.since.unwrap_or(Timestamp::MIN)..self.until.unwrap_or(Timestamp::MAX)
    }
}

/// A `like` pattern for an e-mail address, from all of it or its part before the `@`.
pub(crate) fn email_pattern(given: &str) -> String {
    like(&given.to_lowercase()) + if given.contains('@') { "" } else { "@%" }
}

/// A glob for a repository's name with a slash before it.
pub fn repo_glob(given: &str) -> String {
    let name = repo::identity(given).unwrap_or_else(|| given.replace('\\', "/"));
    let name = name.trim_matches('/');
    format!("*/{}", name.strip_suffix(".git").unwrap_or(name))
}

/// The same as a `like` pattern.
pub fn repo_pattern(given: &str) -> String {
    like(&repo_glob(given))
}

/// A glob as a `like` pattern.
pub fn like(glob: &str) -> String {
    let mut pattern = String::with_capacity(glob.len());
    for character in glob.chars() {
        match character {
            '*' => pattern.push('%'),
            '?' => pattern.push('_'),
            '%' | '_' | '\\' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern
}
