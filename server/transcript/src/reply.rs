//! What one call of a model used, and where it ran.

use jiff::Timestamp;
use rookery_protocol::usage::ServiceTier;
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::{Facts, Key};

/// Token counts. `input` excludes what was read from or written to the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, which costs more.
    pub cache_write_1h: u64,
}

impl Tokens {
    /// `names` are the fields for input, output, cache read and cache write.
    pub(crate) fn read(usage: Json, names: [&str; 4]) -> Self {
        let [input, output, cache_read, cache_write] = names.map(|name| usage.get(name).count());
        Self { input, output, cache_read, cache_write, cache_write_1h: 0 }
    }

    /// For a harness whose input count includes the cache.
    pub(crate) fn without_cache_in_input(self) -> Self {
        let cached = self.cache_read.saturating_add(self.cache_write);
        Self { input: self.input.saturating_sub(cached), ..self }
    }

    /// All that the model read, from the cache or not.
    pub fn prompt(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Combines each count with the same count of `other`, as in `combine(other, u64::max)`.
    pub fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: with(self.input, other.input),
            output: with(self.output, other.output),
            cache_read: with(self.cache_read, other.cache_read),
            cache_write: with(self.cache_write, other.cache_write),
            cache_write_1h: with(self.cache_write_1h, other.cache_write_1h),
        }
    }
}

/// What one model reply used. When a key comes again, the maximum of each count holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub key: Key,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    pub tier: ServiceTier,
    pub tokens: Tokens,
    /// The tokens are a sum over several calls, so they do not show how long any prompt was.
    pub is_sum: bool,
    /// For a sum, the longest prompt among its calls, if that is known.
    pub longest_prompt: Option<u64>,
    /// This replaces all that was reported under its key before.
    pub revises: bool,
    /// The id of the subagent whose call this repeats. It counts only while the subagent's own
    /// transcript is missing.
    pub subagent: Option<String>,
    /// Empty if the harness says that there is none, and `None` if it says nothing.
    pub branch: Option<String>,
    /// The working directory.
    pub directory: Option<String>,
    /// The latest message at that point.
    pub after: Option<Key>,
}

impl Reply {
    /// A reply of the latest model, in the latest branch and directory that `facts` knows.
    pub fn new(key: Key, tokens: Tokens, facts: &Facts) -> Self {
        Self {
            key,
            time: None,
            model: facts.model.clone(),
            tier: ServiceTier::Standard,
            tokens,
            is_sum: false,
            longest_prompt: None,
            revises: false,
            subagent: None,
            branch: facts.branch.clone(),
            directory: facts.directory.clone().or_else(|| facts.cwd.clone()),
            after: None,
        }
    }

    /// The length that decides whether long-context prices apply. It is 0 if unknown.
    pub fn prompt_tokens(&self) -> u64 {
        if self.is_sum { self.longest_prompt.unwrap_or(0) } else { self.tokens.prompt() }
    }
}
