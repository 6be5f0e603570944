//! Path rules: how far a session may go, by the directories and repositories that it names.

mod glob;
mod rule;
mod spelling;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::rule::Rule;
pub use self::spelling::RuleError;

use self::glob::Segments;
use crate::sync::WorkingDirectory;

crate::names::named_enum! {
    /// How far a session may go, from the laxest to the strictest.
    Mode as "mode" {
        Allow = "allow",
        /// Uploaded, and seen by its owner alone.
        Private = "private",
        /// Only to the device's own personal server.
        Local = "local",
        Deny = "deny",
    }
}

/// A mode, and the rule or setting that gave it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Verdict {
    pub mode: Mode,
    pub rule: String,
}

#[derive(Clone, Debug)]
pub struct Rules {
    pub rules: Vec<Rule>,
    /// For a place that no rule covers.
    pub default: Mode,
    /// For a session that names no place.
    pub unplaced: Mode,
}

impl Rules {
    /// A session with no known place might have run anywhere, so unless `unplaced` says otherwise
    /// it gets the strictest mode that any place could.
    pub fn new(rules: Vec<Rule>, default: Mode, unplaced: Option<Mode>) -> Self {
        let strictest = rules.iter().map(|rule| rule.mode).fold(default, Mode::max);
        Self { rules, default, unplaced: unplaced.unwrap_or(strictest) }
    }

    pub fn allows_all(&self) -> bool {
        self.restricting().next().is_none() && self.default.max(self.unplaced) == Mode::Allow
    }

    /// The rules that keep something back.
    pub fn restricting(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.mode > Mode::Allow)
    }

    /// The strictest verdict on any of a session's places.
    pub fn judge(&self, places: &[WorkingDirectory]) -> Verdict {
        // A link is judged at both ends, so that it cannot lend one folder another's permission.
        let ends = places.iter().flat_map(|place| {
            let far_end = place
                .resolved
                .clone()
                .map(|directory| WorkingDirectory { directory, ..place.clone() });
            [place.clone()].into_iter().chain(far_end)
        });
        let verdicts = ends.map(|place| {
            let covering = self.rules.iter().filter(|rule| rule.covers(&place));
            covering.max_by_key(|rule| rule.mode).map_or_else(
                || Verdict { mode: self.default, rule: format!("default {}", self.default) },
                Rule::verdict,
            )
        });
        verdicts.max().unwrap_or_else(|| self.unplaced_verdict())
    }

    pub fn unplaced_verdict(&self) -> Verdict {
        Verdict { mode: self.unplaced, rule: format!("unplaced {}", self.unplaced) }
    }

    /// The strictest rule that keeps back a path which a tool call named. A search also comes under
    /// the rules of the folders below it.
    pub fn judge_path(&self, path: &str, is_searched: bool) -> Option<Verdict> {
        self.restricting().next()?;
        let path = Segments::of(path);
        let covering = self
            .restricting()
            .filter(|rule| rule.covers_path(&path) || is_searched && rule.lies_below(&path));
        covering.max_by_key(|rule| rule.mode).map(Rule::verdict)
    }
}
