//! The types for listing a person's private sessions and for sharing them.

use serde::{Deserialize, Serialize};

use crate::text::{one_line, pluralize};

/// A person's private sessions in one repository. Subagents are not counted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PrivateRepo {
    /// `host/owner/name`, or a folder where there is no remote.
    pub repo: String,
    pub sessions: u64,
    pub status: SharingStatus,
}

crate::names::named_enum! {
    /// What the organization's policy says of a repository.
    SharingStatus as "sharing status" {
        /// Its sessions may be shared.
        Allowed = "allowed",
        /// No rule names it, so it is private.
        Unlisted = "unlisted",
        /// A rule keeps it back.
        Restricted = "restricted",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PrivateSessions {
    pub sessions: u64,
    /// The 500 that have the most of them, in that order.
    pub repos: Vec<PrivateRepo>,
    /// Why there are others, which this device or login cannot see.
    pub locked: Option<String>,
}

impl PrivateSessions {
    /// Patterns for the owners of the repositories that no rule names, the most used first.
    pub fn unlisted_owners(&self) -> Vec<String> {
        let unlisted = self.repos.iter().filter(|repo| repo.status == SharingStatus::Unlisted);
        owners(unlisted.map(|repo| (repo.repo.as_str(), repo.sessions)))
    }

    /// How much is private, and the commands that would share it. Empty if nothing is.
    pub fn advice(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.locked.iter().map(|why| format!("warning: {why}")));
        if self.sessions == 0 {
            return lines;
        }
        let verb = if self.sessions == 1 { "is" } else { "are" };
        lines.push(format!("{} {verb} private to you.", pluralize(self.sessions, "session")));
        let allowed = self.repos.iter().find(|repo| repo.status == SharingStatus::Allowed);
        if let Some(PrivateRepo { repo, .. }) = allowed {
            lines.push(format!(
                "To share those of a repository: rookery share --repo {}",
                quoted(repo)
            ));
        }
        if let Some(owner) = self.unlisted_owners().first() {
            lines.push(format!(
                "Before you can share a repository, an admin must allow it: {}",
                allow_command(owner)
            ));
        }
        if allowed.is_none() {
            lines.push("`rookery share` lists them by repository, and `rookery share --repo REPO` shares them.".into());
        }
        lines
    }
}

/// `host/owner/*` for each owner of these remotes, the one with the most sessions first.
pub fn owners<'a>(repos: impl Iterator<Item = (&'a str, u64)>) -> Vec<String> {
    let mut counts = std::collections::BTreeMap::<String, u64>::new();
    for (repo, sessions) in repos.filter(|(repo, _)| !crate::directories::is_absolute(repo)) {
        let pattern = match repo.splitn(3, '/').collect::<Vec<_>>()[..] {
            [host, owner, _] => format!("{host}/{owner}/*"),
            _ => repo.into(),
        };
        *counts.entry(pattern).or_default() += sessions;
    }
    let mut owners = Vec::from_iter(counts);
    owners.sort_by_key(|(_, sessions)| std::cmp::Reverse(*sessions));
    owners.into_iter().map(|(pattern, _)| pattern).collect()
}

pub fn allow_command(pattern: &str) -> String {
    format!("rookery admin policy share {}", quoted(pattern))
}

/// Quotes text as one shell word, for a command that is shown to be pasted.
fn quoted(text: &str) -> String {
    let text = one_line(text, 500);
    let is_plain =
        text.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ShareRequest {
    /// `owner/name`, `host/owner/name`, a glob, or a folder.
    pub repo: String,
    /// Say what it would do, and change nothing.
    pub dry_run: bool,
    /// Refuse if more sessions than this would be shared.
    pub at_most: Option<u64>,
    /// Sources of the calling device that the person's own rules keep private.
    pub except_keys: Vec<String>,
}

/// Counts of the person's private sessions in the repository, without subagents.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Shared {
    pub shared: u64,
    /// They stay private because of the organization's policy.
    pub kept_by_policy: u64,
    /// They stay private because the person chose so, by a rule of their own or for each session.
    pub kept_by_choice: u64,
    /// The repositories of those that are shared.
    pub repos: Vec<String>,
}

impl Shared {
    /// Why some sessions stay private.
    pub fn exceptions(&self) -> Vec<String> {
        let reasons = [
            (self.kept_by_policy, "because the policy does not allow everything that they opened"),
            (self.kept_by_choice, "by your own rules or choice; `rookery visibility` changes one"),
        ];
        let kept = reasons.into_iter().filter(|(count, _)| *count > 0);
        kept.map(|(count, why)| format!("Still private: {}, {why}.", pluralize(count, "session")))
            .collect()
    }
}
