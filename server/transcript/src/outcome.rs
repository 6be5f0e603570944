//! How a tool call ended.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredOutcome", into = "StoredOutcome")]
pub struct Outcome {
    pub failed: bool,
    /// A person refused or stopped the call, or the harness cancelled it. It did not do its work, but it did not fail either.
    pub declined: bool,
    pub exit_code: Option<i32>,
}

impl Outcome {
    pub const DECLINED: Self = Self { failed: false, declined: true, exit_code: None };

    /// Whether the call may be taken to have done what it was asked to.
    pub fn succeeded(self) -> bool {
        !self.failed && !self.declined
    }

    pub(crate) fn of_exit(exit_code: Option<i32>) -> Self {
        Self { failed: exit_code.is_some_and(|code| code != 0), declined: false, exit_code }
    }

    /// Combines two records of the same call. Harnesses also report a refusal as an error.
    pub(crate) fn or(self, other: Self) -> Self {
        if self.declined || other.declined {
            return Self::DECLINED;
        }
        let failure = [self, other].iter().find_map(|one| one.exit_code.filter(|code| *code != 0));
        let exit_code = failure.or(self.exit_code).or(other.exit_code);
        Self { failed: self.failed || other.failed, declined: false, exit_code }
    }

    pub(crate) fn or_failed(self, failed: bool) -> Self {
        self.or(Self { failed, ..Self::default() })
    }

    pub(crate) fn or_declined(self, declined: bool) -> Self {
        self.or(Self { declined, ..Self::default() })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredOutcome(Ending, Option<i32>);

/// Blocks hold this in one byte. In older blocks that byte is a `bool` which says "failed".
#[derive(Serialize, Deserialize)]
enum Ending {
    Succeeded,
    Failed,
    Declined,
}

impl From<StoredOutcome> for Outcome {
    fn from(StoredOutcome(ending, exit_code): StoredOutcome) -> Self {
        let failed = matches!(ending, Ending::Failed);
        Self { failed, declined: matches!(ending, Ending::Declined), exit_code }
    }
}

impl From<Outcome> for StoredOutcome {
    fn from(outcome: Outcome) -> Self {
        let ending = match outcome {
            Outcome { declined: true, .. } => Ending::Declined,
            Outcome { failed: true, .. } => Ending::Failed,
            _ => Ending::Succeeded,
        };
        Self(ending, outcome.exit_code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outcome_in_an_older_block_reads_the_same() {
        for exit_code in [None, Some(0), Some(2)] {
            let outcome = Outcome::of_exit(exit_code);
            let older = postcard::to_stdvec(&(outcome.failed, exit_code)).unwrap();
            assert_eq!(postcard::from_bytes(&older), Ok(outcome));
        }
        let declined = postcard::to_stdvec(&Outcome::DECLINED).unwrap();
        assert_eq!(postcard::from_bytes(&declined), Ok(Outcome::DECLINED));
    }
}
